// Takes a block from an allocator that is linked in, and whose malloc is called ALLOCATE. The program forks
// afterwards.
#include <unistd.h>

#include "../marker.h"

void* ALLOCATE(size_t size);

void run(void) { CHECK(ALLOCATE(MARKER)); }

#ifndef PLUGIN
int main(void) {
  run();
  const pid_t child = fork();
  if (child != 0) await_success(child);
  return 0;
}
#endif
