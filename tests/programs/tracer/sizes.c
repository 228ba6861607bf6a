// Blocks of unusual sizes and a spike of microseconds, and no other allocation at all.
#include <malloc.h>

#include "../marker.h"

int main(void) {
  void* kept = malloc(1000);
  free(malloc(0));
  free(pvalloc(5000));
  for (int i = 0; i < 1000; i++) {
    free(malloc(10));
    if (i == 500) free(malloc(100000));
  }
  return kept == NULL;
}
