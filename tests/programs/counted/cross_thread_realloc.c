// Threads move each other's blocks with realloc, so an old address is reused while the call that
// gave it up has yet to return.
// build: -pthread
// expect: allocs=80000 frees=80000 exit=0
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>

#include "../marker.h"

enum { THREADS = 4, ROUNDS = 20000, SLOTS = 5 };
static void* _Atomic slots[SLOTS];

static void* work(void* unused) {
  for (int i = 0; i < ROUNDS; i++) {
    void* other = atomic_exchange(&slots[i % SLOTS], malloc(MARKER));
    free(realloc(other, i % 2 ? 30000 : 2000));
  }
  return unused;
}

int main(void) {
  mallopt(M_ARENA_MAX, 1);
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < SLOTS; i++) free(slots[i]);
  return 0;
}
