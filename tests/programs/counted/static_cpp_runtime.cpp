// Not position-independent, with the C++ runtime linked in, and the address of free taken.
// build: -no-pie -fno-pie -static-libstdc++ -static-libgcc
// expect: allocs=200 frees=200 exit=0
#include <memory>

#include "../marker.h"

static void (*volatile release)(void*);
static void* (*volatile acquire)(std::size_t);

int main() {
  acquire = malloc;
  release = free;
  for (int i = 0; i < 100; i++) {
    operator delete(operator new(MARKER));
    release(acquire(MARKER));
  }
  return 0;
}
