// Each function reserves, protects or shares pages in one way. Sizes are multiples of 64 KiB, which suits any
// page size.
#define _GNU_SOURCE
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "../marker.h"

enum { UNIT = 65536, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS, USABLE = PROT_READ | PROT_WRITE };
#define USE __attribute__((noipa)) static void
#define HELP __attribute__((noipa)) static
#define MAP(units, protection, flags, file, first_unit) \
  checked(mmap(NULL, (units) * (size_t)UNIT, protection, flags, file, (first_unit)*UNIT))

HELP char* checked(void* pages) {
  CHECK(pages != MAP_FAILED);
  return pages;
}

HELP char* reserve(size_t units) { return MAP(units, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0); }

HELP int sized(int file, int units) {
  CHECK(ftruncate(file, units * UNIT) == 0);
  return file;
}

USE committed_twice_over(void) {
  char* pages = reserve(1 << 14);
  CHECK(mprotect(pages, 2 * UNIT, USABLE) == 0 && mprotect(pages + UNIT, 2 * UNIT, PROT_READ) == 0);
  CHECK(mprotect(pages + 1, 9 * UNIT, USABLE) == -1);
}

USE committed_with_a_key(void) { CHECK(pkey_mprotect(reserve(9), 4 * UNIT, USABLE, -1) == 0); }

USE guarded(void) { CHECK(mprotect(MAP(6, USABLE, ANONYMOUS, -1, 0), UNIT, PROT_NONE) == 0); }

USE mapped_over(void) {
  char* pages = reserve(100);
  checked(mmap(pages, 8 * UNIT, USABLE, ANONYMOUS | MAP_FIXED, -1, 0));
  checked(mmap(pages, 2 * UNIT, PROT_NONE, ANONYMOUS | MAP_FIXED, -1, 0));
}

USE moved_while_reserved(void) {
  char* pages = checked(mremap(reserve(1), UNIT, 50 * UNIT, MREMAP_MAYMOVE));
  CHECK(mprotect(pages + 40 * UNIT, 7 * UNIT, USABLE) == 0);
}

USE of_a_file(void) {
  const int file = open("/proc/self/exe", O_RDONLY);
  CHECK(mprotect(MAP(1, PROT_NONE, MAP_PRIVATE, file, 0), UNIT, PROT_READ) == 0);
  char* pages = checked(mmap(reserve(1), UNIT, PROT_NONE, MAP_PRIVATE | MAP_FIXED, file, 0));
  CHECK(mprotect(pages, UNIT, PROT_READ) == 0);
  MAP(2, USABLE, MAP_SHARED, sized(open("named", O_RDWR | O_CREAT, 0600), 2), 0);
}

USE mirrored_memfd(void) {
  const int file = sized(memfd_create("ring", 0), 10);
  char* first = MAP(8, USABLE, MAP_SHARED, file, 0);
  MAP(9, PROT_READ, MAP_SHARED, file, 1);
  CHECK(munmap(first, 8 * UNIT) == 0);
}

USE two_memfds(void) {
  for (int i = 0; i < 2; i++) MAP(5, USABLE, MAP_SHARED, sized(memfd_create("same", 0), 5), 0);
}

USE named_shared_memory(void) {
  char name[40];
  sprintf(name, "/memlog-test-%d", getpid());
  MAP(11, USABLE, MAP_SHARED, sized(shm_open(name, O_RDWR | O_CREAT | O_EXCL, 0600), 11), 0);
  CHECK(shm_unlink(name) == 0);
}

USE zeros(void) {
  const int file = open("/dev/zero", O_RDWR);
  MAP(4, USABLE, MAP_SHARED, file, 0);
  MAP(4, USABLE, MAP_PRIVATE, file, 0);
  MAP(4, USABLE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

USE segments(void) {
  for (int units = 13; units <= 14; units++) {
    const int id = shmget(IPC_PRIVATE, units * UNIT, 0600);
    char* first = checked(shmat(id, NULL, 0));
    char* second = checked(shmat(id, NULL, SHM_RDONLY));
    CHECK(shmctl(id, IPC_RMID, NULL) == 0 && mprotect(first + UNIT, UNIT, PROT_READ) == 0 &&
          shmdt(first) == 0);
    CHECK(units == 13 || shmdt(second) == 0);
  }
}

int main(void) {
  committed_twice_over();
  committed_with_a_key();
  guarded();
  mapped_over();
  moved_while_reserved();
  of_a_file();
  mirrored_memfd();
  two_memfds();
  named_shared_memory();
  zeros();
  segments();
  return 0;
}
