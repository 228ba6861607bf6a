// xallocx resizes in place, which is a free and an allocation, or fails, which is nothing.
// build: -ljemalloc
// expect: allocs=200 frees=200 exit=0
#include <jemalloc/jemalloc.h>

#include "../marker.h"

int main(void) {
  for (int i = 0; i < 100; i++) {
    void* block = mallocx(MARKER - 1, 0);
    CHECK(xallocx(block, MARKER, 0, 0) >= MARKER);
    CHECK(xallocx(block, 1 << 20, 0, 0) < 1 << 20);
    dallocx(block, 0);
    free(aligned_alloc(64, MARKER));
  }
  return 0;
}
