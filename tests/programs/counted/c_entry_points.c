// Every C entry point. Each is used a different power of two times, so a
// shortfall in the count names the ones that were missed.
// build:
// expect: allocs=1023 frees=1023 exit=0
#define _GNU_SOURCE
#include <assert.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { MARKER = 7777 };
static char text[MARKER];

static void* allocate(int kind, size_t* alignment) {
  void* block = NULL;
  switch (kind) {
    case 0: return malloc(MARKER);
    case 1: return calloc(77, 101);
    case 2: return realloc(NULL, MARKER);
    case 3: return realloc(malloc(16), MARKER);
    case 4: return reallocarray(NULL, 101, 77);
    case 5: return posix_memalign(&block, *alignment = 128, MARKER) ? NULL : block;
    case 6: return aligned_alloc(*alignment = 256, MARKER);
    case 7: return memalign(*alignment = 512, MARKER);
    case 8: *alignment = 4096; return valloc(MARKER);
    default: return strdup(text);
  }
}

int main(void) {
  memset(text, 'x', MARKER - 1);
  for (int kind = 0; kind < 10; kind++) {
    for (int i = 0; i < 1 << kind; i++) {
      size_t alignment = 16;
      char* block = allocate(kind, &alignment);
      assert(block && (uintptr_t)block % alignment == 0);
      assert(malloc_usable_size(block) >= MARKER);
      assert(kind != 1 || (block[0] == 0 && block[MARKER - 1] == 0));
      memset(block, 1, malloc_usable_size(block));
      free(i % 2 ? realloc(block, 100) : block);
    }
  }
  return 0;
}
