// Threads swap blocks through shared slots and free each other's. One arena
// makes a freed address come back at once in another thread, at another size.
// build: -pthread
// expect: allocs=100000 frees=100000 exit=0
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MARKER = 7777, THREADS = 4, ROUNDS = 50000, SLOTS = 7 };
static void* _Atomic slots[SLOTS];

static void* work(void* unused) {
  for (int i = 0; i < ROUNDS; i++) {
    void* block = malloc(i % 2 ? MARKER : MARKER - 1);
    free(atomic_exchange(&slots[i % SLOTS], block));
  }
  return unused;
}

int main(void) {
  mallopt(M_ARENA_MAX, 1);
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    if (pthread_create(&threads[i], NULL, work, NULL)) return 1;
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < SLOTS; i++) free(slots[i]);
  return 0;
}
