// Twelve large phases, then a small one whose size is an argument, far below the peak.
// With PADDING defined, every function that allocates lies at another address.
#include <stdlib.h>

#ifdef PADDING
__attribute__((used)) void padding(void) { __asm__ volatile(".fill 400, 4, 0"); }
#endif

#define PHASE(name)                                               \
  __attribute__((noinline)) static void name(size_t size_bytes) { \
    void* volatile block = malloc(size_bytes);                    \
    free(block);                                                  \
  }
#define LARGE_PHASES(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12)
#define DEFINE(n) PHASE(large_##n)
#define CALL(n) large_##n((size_t)n << 20);

LARGE_PHASES(DEFINE)
PHASE(small_index)

int main(int argc, char** argv) {
  LARGE_PHASES(CALL)
  small_index(argc > 1 ? strtoul(argv[1], NULL, 10) : 200000);
  return 0;
}
