// Linked with jemalloc: malloc must still reach it, and blocks pass freely
// between the standard calls and mallocx, rallocx, dallocx and sdallocx.
// build: -ljemalloc
// expect: allocs=500 frees=500 exit=0
#include <assert.h>
#include <jemalloc/jemalloc.h>
#include <stdlib.h>
#include <string.h>

enum { MARKER = 7777 };

static void* checked(void* block) {
  assert(block && malloc_usable_size(block) == nallocx(MARKER, 0));
  return memset(block, 1, malloc_usable_size(block));
}

int main(void) {
  for (int i = 0; i < 100; i++) {
    free(checked(malloc(MARKER)));
    sdallocx(checked(malloc(MARKER)), MARKER, 0);
    free(checked(mallocx(MARKER, 0)));
    dallocx(checked(mallocx(MARKER, MALLOCX_ZERO)), 0);
    void* grown = checked(rallocx(mallocx(16, 0), MARKER, 0));
    sdallocx(rallocx(grown, 20000, 0), 20000, 0);
  }
  return 0;
}
