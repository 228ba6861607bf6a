// Repeats one pattern whose bytes add up to 4,096, which would fool sampling at a fixed stride.
// Every tenth block of 1,000 bytes is kept. One block is far larger than any sampling gap.
#include <stdlib.h>

int main(void) {
  for (int i = 0; i < 100000; i++) {
    free(malloc(3000));
    free(malloc(96));
    void* block = malloc(1000);
    if (i % 10) free(block);
  }
  free(malloc(64 << 20));
  return 0;
}
