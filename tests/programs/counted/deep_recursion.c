// Allocates at depths of up to 100000 frames, far beyond any fixed backtrace
// buffer, and frees on the way back up.
// build:
// expect: allocs=1000 frees=1000 exit=0
#include <stdlib.h>

enum { MARKER = 7777, DEPTH = 100000 };

__attribute__((noinline)) static int descend(int depth) {
  if (depth == DEPTH) return 0;
  void* block = depth % 100 == 99 ? malloc(MARKER) : NULL;
  int below = descend(depth + 1);
  free(block);
  return below + 1;
}

int main(void) { return descend(0) == DEPTH ? 0 : 1; }
