// Usage: live_blocks LIVE REPLACED. Allocates LIVE blocks, then replaces REPLACED of them at random.
#include <stdint.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  long live = atol(argv[1]);
  void* volatile* blocks = calloc(live, sizeof *blocks);
  for (long i = 0; i < live; i++) blocks[i] = malloc(8 + i % 16);
  uint64_t state = 1;
  for (long i = atol(argv[2]); i > 0; i--) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    long index = (long)(state >> 33) % live;
    free(blocks[index]);
    blocks[index] = malloc(8 + (state >> 58));
  }
  return 0;
}
