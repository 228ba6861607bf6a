// Calls mimalloc by its own names, as a program or as a plugin.
// build: -lmimalloc
#include <mimalloc.h>
#include <stdint.h>

#include "../marker.h"

void run(void) {
  for (int i = 0; i < 100; i++) mi_free(mi_malloc_aligned(MARKER, 4096));
  char* path = mi_realpath(".", NULL);
  CHECK(path);
  mi_free(path);
  // A failure keeps the old block.
  void* block = mi_malloc(MARKER);
  volatile size_t too_many = SIZE_MAX / 2;
  CHECK(!mi_reallocn(block, too_many, 4) && !mi_expand(block, 1 << 20));
  mi_free(block);
#ifdef DESTROY
  mi_heap_t* heap = mi_heap_new();
  CHECK(mi_heap_malloc(heap, 100));
  mi_heap_destroy(heap);
#endif
}

#ifndef PLUGIN
int main(void) { run(); }
#endif
