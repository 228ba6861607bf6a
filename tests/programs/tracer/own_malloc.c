// An executable that defines malloc itself, so that no preloaded library sees its heap.
#include "reentrant_allocator.c"

int main(void) {
  churn(100);
  return puts("done") < 0;
}
