// Uses CPU time in the way that its argument names. It measures that time itself, so that the shares hold on
// a busy machine. It exits with 0 only if everything of its own has worked.
// build: -pthread
#define _GNU_SOURCE
#include <memlog.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

static long thread_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

// Reading the clock lets a busy scheduler preempt the thread between the ticks at which timers fire, so it is
// read seldom.
#define DEFINE_SPIN(name)                                         \
  __attribute__((noipa)) static void name(long ms) {              \
    for (const long end = thread_ms() + ms; thread_ms() < end;) { \
      for (volatile int i = 0; i < 4000000; ++i) {                \
      }                                                           \
    }                                                             \
  }

DEFINE_SPIN(heavy)
DEFINE_SPIN(light)
DEFINE_SPIN(in_child)
DEFINE_SPIN(after_exec)
DEFINE_SPIN(in_thread)

static int split(void) {
  MEMLOG_SCOPE("work");
  {
    MEMLOG_SCOPE("most");
    heavy(750);
  }
  light(250);
  return 0;
}

__attribute__((noipa)) static void* churn(void* unused) {
  for (int i = 0; i < 2000000; ++i) free(malloc(7777));
  return unused;
}

static void* spin_without_allocating(void* unused) {
  pthread_setname_np(pthread_self(), "spinner");
  in_thread(200);
  return unused;
}

static int in_two_threads(void* (*body)(void*)) {
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, body, NULL);
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
  return 0;
}

static int spin_in_c11_thread(void* unused) { return spin_without_allocating(unused) == NULL ? 42 : 0; }

static int c11_thread(void) {
  thrd_t thread;
  int result = 0;
  if (thrd_create(&thread, spin_in_c11_thread, NULL) != thrd_success) return 1;
  thrd_join(thread, &result);
  return result != 42;
}

// As a server does that stops at any signal. Samples fall due before each wait.
static int wait_for_any_signal(void) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, NULL);
  light(30);
  if (sigtimedwait(&all, NULL, &(struct timespec){0, 1000000}) != -1) return 1;
  light(30);
  raise(SIGRTMIN);
  siginfo_t info;
  if (sigwaitinfo(&all, &info) != SIGRTMIN || info.si_pid != getpid()) return 2;
  light(30);
  raise(SIGRTMIN);
  int number = 0;
  if (sigwait(&all, &number) != 0 || number != SIGRTMIN) return 3;
  kill(getpid(), SIGURG);
  return sigwait(&all, &number) != 0 || number != SIGURG ? 4 : 0;
}

static volatile sig_atomic_t signals[NSIG];
static void count_signal(int number) { ++signals[number]; }

static int own_timers(void) {
  for (int number = 1; number < NSIG; ++number) signal(number, count_signal);
  const struct itimerval every = {{0, 20000}, {0, 20000}};
  setitimer(ITIMER_PROF, &every, NULL);
  setitimer(ITIMER_VIRTUAL, &every, NULL);
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGRTMIN};
  const struct itimerspec once = {.it_value = {0, 1000000}};
  timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer);
  timer_settime(timer, 0, &once, NULL);
  heavy(300);

  // Its timers account for 15 signals each at most, so more would be the sampler's.
  if (signals[SIGPROF] < 1 || signals[SIGPROF] > 20 || signals[SIGVTALRM] < 1 || signals[SIGRTMIN] != 1)
    return 1;
  for (int number = 1; number < NSIG; ++number) {
    if (signals[number] > 0 && number != SIGPROF && number != SIGVTALRM && number != SIGRTMIN) return number;
  }
  return 0;
}

static int fork_and_exec(char* self, int keeps_environment) {
  if (fork() == 0) {
    in_child(150);
    char* arguments[] = {self, "after_exec", NULL};
    char* nothing[] = {NULL};
    execve(self, arguments, keeps_environment ? environ : nothing);
    _exit(1);
  }
  int status = 0;
  wait(&status);
  light(150);
  return status != 0;
}

// A sample must not cut a sleep short.
static int sleep_between_work(void) {
  for (int i = 0; i < 40; ++i) {
    light(3);
    if (usleep(1000) != 0) return 1;
  }
  return 0;
}

int main(int argc, char** argv) {
  const char* way = argc > 1 ? argv[1] : "";
  if (strcmp(way, "split") == 0) return split();
  if (strcmp(way, "malloc") == 0) return in_two_threads(churn);
  if (strcmp(way, "threads") == 0) return in_two_threads(spin_without_allocating);
  if (strcmp(way, "c11_thread") == 0) return c11_thread();
  if (strcmp(way, "sigwait") == 0) return wait_for_any_signal();
  if (strcmp(way, "own_timers") == 0) return own_timers();
  if (strcmp(way, "fork") == 0) return fork_and_exec(argv[0], 1);
  if (strcmp(way, "exec_untraced") == 0) return fork_and_exec(argv[0], 0);
  if (strcmp(way, "sleep") == 0) return sleep_between_work();
  after_exec(150);
  return 0;
}
