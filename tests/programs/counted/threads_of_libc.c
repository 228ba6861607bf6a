// Threads that never pass through an interposed pthread_create: C11's and a timer's.
// build: -pthread
// expect: allocs=2000 frees=2000 exit=0
#include <semaphore.h>
#include <signal.h>
#include <threads.h>
#include <time.h>

#include "../marker.h"

static sem_t done;

static int work(void* unused) {
  churn(100);
  return unused != NULL;
}

static void on_timer(union sigval value) {
  work(value.sival_ptr);
  sem_post(&done);
}

int main(void) {
  timer_t timer;
  sem_init(&done, 0, 0);
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_timer};
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  for (int i = 0; i < 10; i++) {
    thrd_t thread;
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000}}, NULL) == 0);
    CHECK(thrd_create(&thread, work, NULL) == thrd_success && thrd_join(thread, NULL) == thrd_success);
    CHECK(sem_wait(&done) == 0);
  }
  return 0;
}
