// Profiling and wall-clock timers interrupt allocating threads. The handler does
// not allocate; without SA_RESTART a tracer's blocking calls fail with EINTR.
// build: -pthread
// expect: allocs=100000 frees=100000 exit=0
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/time.h>

enum { MARKER = 7777, ROUNDS = 50000, MINIMUM_TICKS = 10 };
static atomic_int profiling_ticks;

static void on_tick(int number) { profiling_ticks += number == SIGPROF; }

static void* work(void* unused) {
  for (long i = 0; i < ROUNDS || profiling_ticks < MINIMUM_TICKS; i++)
    free(malloc(i < ROUNDS ? MARKER : 2000));
  return unused;
}

int main(void) {
  struct sigaction action = {.sa_handler = on_tick};
  sigaction(SIGPROF, &action, NULL);
  sigaction(SIGALRM, &action, NULL);
  struct itimerval interval = {{0, 100}, {0, 100}};
  if (setitimer(ITIMER_PROF, &interval, NULL) || setitimer(ITIMER_REAL, &interval, NULL)) return 1;

  pthread_t thread;
  if (pthread_create(&thread, NULL, work, NULL)) return 1;
  work(NULL);
  pthread_join(thread, NULL);
  return 0;  // The timers keep firing through exit.
}
