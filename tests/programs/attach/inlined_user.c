// Calls jemalloc's slow path as a function does into which the linker has copied the fast one.
#include "../marker.h"

void* je_malloc_default(size_t size);

int main(void) {
  for (int i = 0; i < 10; ++i) free(je_malloc_default(MARKER));
  return 0;
}
