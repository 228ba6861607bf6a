// With every signal blocked, threads allocate, come and go, and set their masks. After argv[1] microseconds,
// the program truncates memory.log to argv[2] bytes.
//
// build: -pthread
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "../marker.h"

static atomic_int is_over;
static sigset_t all;

static void* allocate_once(void* unused) {
  churn(1);
  return unused;
}

static void* allocate(void* unused) {
  while (!is_over) churn(1);
  return unused;
}

/// Large stacks overflow the C library's cache, so that a thread's last act is to free another's.
static void* start_threads(void* unused) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  for (size_t i = 0; !is_over; ++i) {
    pthread_t thread;
    pthread_attr_setstacksize(&attributes, (1 + i * 7 % 30) << 20);
    pthread_create(&thread, &attributes, allocate_once, NULL);
    usleep(50);
  }
  return unused;
}

static void* set_masks(void* unused) {
  for (sigset_t previous; !is_over; churn(1))
    CHECK(pthread_sigmask(SIG_SETMASK, &all, &previous) == 0 && sigismember(&previous, SIGBUS));
  return unused;
}

int main(int argc, char** argv) {
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  void* (*const jobs[])(void*) = {allocate, start_threads, set_masks};
  pthread_t threads[3];
  for (int i = 0; i < 3; ++i) CHECK(pthread_create(&threads[i], NULL, jobs[i], NULL) == 0);
  usleep(atoi(argv[1]));
  CHECK(truncate("memory.log", atol(argv[2])) == 0);
  usleep(3000);
  is_over = 1;
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);
}
