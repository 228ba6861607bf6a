// A block whose size needs more than 32 bits. It is never touched. Exits with 77 if it is refused.
#include <stdlib.h>

int main(void) {
  void* block = malloc(5UL << 30);
  if (!block) return 77;
  free(block);
  return 0;
}
