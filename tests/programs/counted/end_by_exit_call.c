// Ends by calling _exit while a second thread is idle: no exit handler
// runs, yet the last events of both threads must be in the log.
// build: -pthread
// expect: allocs=2002 frees=2000 exit=7
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { MARKER = 7777 };
static pthread_barrier_t ready;

static void* churn_and_leak(void) {
  for (int i = 0; i < 1000; i++) free(malloc(MARKER));
  return malloc(MARKER);
}

static void* work(void* unused) {
  churn_and_leak();
  pthread_barrier_wait(&ready);
  pause();
  return unused;
}

int main(void) {
  pthread_t thread;
  pthread_barrier_init(&ready, NULL, 2);
  if (pthread_create(&thread, NULL, work, NULL)) return 1;
  pthread_barrier_wait(&ready);
  churn_and_leak();
  _exit(7);
}
