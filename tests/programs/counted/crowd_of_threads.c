// 1,100 threads alive at once, with few descriptors allowed. All pthread keys that fit in a thread's
// first block were taken before any library started, so pthread_setspecific allocates.
// build: -pthread
// expect: allocs=1100 frees=1100 exit=0
#include <pthread.h>
#include <sys/resource.h>

#include "../marker.h"

enum { THREADS = 1100 };
static pthread_barrier_t all_alive;
static pthread_key_t key;

static void take_keys(void) {
  for (int i = 0; i < 40; i++) pthread_key_create(&key, free);
}
__attribute__((used, section(".preinit_array"))) static void (*earliest)(void) = take_keys;

static void* work(void* unused) {
  pthread_setspecific(key, malloc(MARKER));
  pthread_barrier_wait(&all_alive);
  return unused;
}

int main(void) {
  static pthread_t threads[THREADS];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 1 << 17);
  pthread_barrier_init(&all_alive, NULL, THREADS);
  CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}) == 0);
  for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], &attributes, work, NULL) == 0);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  return 0;
}
