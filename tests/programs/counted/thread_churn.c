// Thousands of short threads, ending by return or pthread_exit. Per-thread
// tracer state must be flushed and recycled.
// build: -pthread
// expect: allocs=8000 frees=8000 exit=0
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>

enum { MARKER = 7777, WAVES = 500, THREADS = 8 };

static void* work(void* leave_early) {
  // The thread's first allocation happens in here, under a libc lock.
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) == 0) pthread_attr_destroy(&attributes);
  free(malloc(MARKER));
  if (leave_early) pthread_exit(malloc(MARKER));
  return malloc(MARKER);
}

int main(void) {
  for (int wave = 0; wave < WAVES; wave++) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
      if (pthread_create(&threads[i], NULL, work, i % 2 ? threads : NULL)) return 1;
    for (int i = 0; i < THREADS; i++) {
      void* block;
      pthread_join(threads[i], &block);
      free(block);
    }
  }
  return 0;
}
