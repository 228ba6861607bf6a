// Threads get their names in three ways and at different times, and allocate 1, 2, 4 and 8 marker blocks.
// build: -pthread
#define _GNU_SOURCE
#include <pthread.h>
#include <sys/prctl.h>

#include "../marker.h"

static pthread_barrier_t step;

static void* names_itself(void* unused) {
  pthread_setname_np(pthread_self(), "itself");
  churn(1);
  return unused;
}

static void* names_itself_late(void* unused) {
  churn(1);
  prctl(PR_SET_NAME, "late");
  churn(1);
  return unused;
}

static void* is_named(void* unused) {
  churn(2);
  pthread_barrier_wait(&step);
  pthread_barrier_wait(&step);
  churn(2);
  return unused;
}

static void* outlives_main(void* unused) {
  churn(4);
  pthread_setname_np(pthread_self(), "unfinished");
  churn(4);
  pthread_barrier_wait(&step);
  pthread_barrier_wait(&step);
  return unused;
}

static pthread_t start(void* (*function)(void*)) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, function, NULL) == 0);
  return thread;
}

int main(void) {
  pthread_barrier_init(&step, NULL, 2);
  pthread_join(start(names_itself), NULL);
  pthread_join(start(names_itself_late), NULL);
  pthread_t other = start(is_named);
  pthread_barrier_wait(&step);
  pthread_setname_np(other, "by-another");
  pthread_barrier_wait(&step);
  pthread_join(other, NULL);
  start(outlives_main);
  pthread_barrier_wait(&step);
  return 0;
}
