// Blocks pass freely between the C library's two names for each heap function.
// expect: allocs=8 frees=8 exit=0
#include "../marker.h"

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void* __libc_valloc(size_t size);
void* __libc_pvalloc(size_t size);
void __libc_free(void* block);

int main(void) {
  __libc_free(malloc(MARKER));
  free(__libc_malloc(MARKER));
  free(__libc_calloc(7, MARKER / 7));
  free(__libc_realloc(malloc(1), MARKER));
  CHECK(!__libc_realloc(malloc(MARKER), 0));
  free(__libc_memalign(64, MARKER));
  free(__libc_valloc(MARKER));
  free(__libc_pvalloc(MARKER));
  return 0;
}
