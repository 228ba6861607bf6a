// An allocator that builds its entry points on each other through the loader, as Electric Fence does,
// so one call of the program's passes through a tracer's hooks several times.
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

void* __libc_memalign(size_t alignment, size_t size);
void __libc_free(void* block);

void* memalign(size_t alignment, size_t size) { return __libc_memalign(alignment, size); }

void free(void* block) { __libc_free(block); }

void* malloc(size_t size) { return memalign(16, size); }

void* aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }

void* calloc(size_t count, size_t size) { return memset(malloc(count * size), 0, count * size); }

void* realloc(void* old, size_t size) {
  size_t old_size = malloc_usable_size(old);
  void* block = malloc(size);
  if (old) memcpy(block, old, old_size < size ? old_size : size);
  free(old);
  return block;
}
