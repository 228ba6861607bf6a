// Two threads pass a turn back and forth through a bare atomic, and each frees the 50,000 bytes that the
// other left. Turns are of every length, so some end before their thread is the sole writer, some long after.
//
// Usage: uneven_turns ROUNDS LONGEST LAST. Turns churn up to LONGEST blocks; then one thread churns LAST.
// build: -pthread
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "../marker.h"

static atomic_int turn;
static void* left;
static long rounds, longest;

static void* play(void* second) {
  int self = second != NULL;
  unsigned seed = (unsigned)self;
  for (long i = 0; i < rounds; i++) {
    while (atomic_load_explicit(&turn, memory_order_acquire) != self) sched_yield();
    free(left);
    churn(rand_r(&seed) % longest >> i % 8);
    left = malloc(50000);
    atomic_store_explicit(&turn, !self, memory_order_release);
  }
  return NULL;
}

int main(int argc, char** argv) {
  CHECK(argc == 4);
  rounds = atol(argv[1]);
  longest = atol(argv[2]);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, play, argv) == 0);
  play(NULL);
  CHECK(pthread_join(thread, NULL) == 0);
  churn(atol(argv[3]));
  return 0;
}
