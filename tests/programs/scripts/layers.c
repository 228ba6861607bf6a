// main calls outer, which calls the library's middle, which calls inner, which allocates. Tests build the two
// halves with and without unwind tables and frame pointers.
#include "../marker.h"

#ifdef PLUGIN
__attribute__((noinline)) static void inner(void) { CHECK(malloc(MARKER) != NULL); }

int middle(void) {
  inner();
  return 1;
}
#else
int middle(void);

__attribute__((noinline)) static int outer(void) { return middle() + 1; }

int main(void) {
  for (int i = 0; i < 100; i++) CHECK(outer() == 2);
  return 0;
}
#endif
