/* Allocates from 2^LEVELS different stacks, each over 100 frames deep, as a compiler does. */
#include <stdlib.h>

enum { tail_depth = 80 };

static void tail(int depth) {
  if (depth > 0) {
    tail(depth - 1);
  } else {
    free(malloc(16));
  }
}

static void branch(int levels);
static void left(int levels) { branch(levels); }
static void right(int levels) { branch(levels); }

static void branch(int levels) {
  if (levels == 0) {
    tail(tail_depth);
    return;
  }
  left(levels - 1);
  right(levels - 1);
}

int main(int argc, char** argv) {
  branch(argc > 1 ? atoi(argv[1]) : 1);
  return 0;
}
