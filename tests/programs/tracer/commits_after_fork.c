// A child commits 3 MiB of what its parent reserved, and changes the protection of what its parent used.
#include <sys/mman.h>
#include <unistd.h>

#include "../marker.h"

enum { MIB = 1 << 20, USABLE = PROT_READ | PROT_WRITE };

int main(void) {
  char* pages = mmap(NULL, 64 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(pages != MAP_FAILED && mprotect(pages, MIB, USABLE) == 0);
  const pid_t child = fork();
  if (child != 0) {
    await_success(child);
  } else {
    CHECK(mprotect(pages, 2 * MIB, PROT_READ) == 0 && mprotect(pages, 4 * MIB, USABLE) == 0);
  }
  return 0;
}
