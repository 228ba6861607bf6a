// Keeps replacing the nodes of a table, which point at each other and fill only a part of their blocks. On
// the way it loses 5000 blocks, whose addresses are left all over freed memory. They alone have odd sizes.
#include "hiding.h"

enum { slot_count = 20000, turn_count = 300000, lost_count = 5000 };

static void** table[slot_count];

static __attribute__((noinline)) void churn(void) {
  unsigned seed = 1;
  for (int turn = 0; turn < turn_count; ++turn) {
    const size_t words = 2 + (size_t)rand_r(&seed) % 60;
    void*** slot = &table[rand_r(&seed) % slot_count];
    if (turn % 8 == 0) {
      *slot = realloc(*slot, words * sizeof(void*));
    } else {
      free(*slot);
      *slot = malloc(words * sizeof(void*));
    }
    if (turn % (turn_count / lost_count) != 0) continue;
    void* lost = malloc(17 + 2 * ((size_t)rand_r(&seed) % 100));
    void** scratch = malloc(words * sizeof(void*));
    for (size_t i = 0; i < words; ++i) scratch[i] = lost;
    free(scratch);
  }
}

int main(void) {
  churn();
  wipe_stack();
  return 0;
}
