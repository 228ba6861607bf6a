// Threads allocate with a cancellation pending, for long enough that a tracer does its I/O.
// malloc is no cancellation point, so each must reach pthread_testcancel.
// build: -pthread
// expect: allocs=200004 frees=200004 exit=0
#include <pthread.h>
#include <sys/mman.h>

#include "../marker.h"

static pthread_barrier_t cancelled;

static void clean_up(void* unused) { churn(unused ? 0 : 1); }

static void* work(void* finished) {
  pthread_barrier_wait(&cancelled);
  pthread_cleanup_push(clean_up, NULL);
  munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  churn(50000);
  *(int*)finished = 1;
  pthread_testcancel();
  pthread_cleanup_pop(0);
  return NULL;
}

int main(void) {
  pthread_barrier_init(&cancelled, NULL, 2);
  for (int i = 0; i < 4; i++) {
    pthread_t thread;
    int finished = 0;
    void* result;
    CHECK(pthread_create(&thread, NULL, work, &finished) == 0 && pthread_cancel(thread) == 0);
    pthread_barrier_wait(&cancelled);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED && finished);
  }
  return 0;
}
