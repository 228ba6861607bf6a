// Threads pass blocks to each other and lose none, while others sleep in system calls that must not fail.
// `call N` takes N snapshots itself, `signal N` sends itself USR1 for each, and `wait N` runs for N ms.
// build: -pthread
#include <errno.h>
#include <memlog.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) \
  if (!(condition)) fprintf(stderr, "%s: %s\n", #condition, strerror(errno)), _exit(1)

enum { slot_count = 64 };

struct parcel {
  long seal;
  long* inner;
};

static _Atomic(struct parcel*) slots[slot_count];
static atomic_bool is_over;
static int through_pipe[2];

static struct parcel* new_parcel(long seal) {
  struct parcel* parcel = malloc(sizeof *parcel + (size_t)seal % 200);
  parcel->inner = malloc(24);
  parcel->seal = *parcel->inner = seal;
  return parcel;
}

static void drop(struct parcel* parcel) {
  if (parcel == NULL) return;
  CHECK(parcel->seal == *parcel->inner);
  free(parcel->inner);
  free(parcel);
}

static void dawdle(void) {
  for (volatile int i = 0; i < 3000; ++i) {
  }
}

static void block_all_signals(void) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
}

static void* replace(void* unused) {
  block_all_signals();
  for (unsigned seed = 1; !is_over; dawdle()) {
    drop(atomic_exchange(&slots[rand_r(&seed) % slot_count], new_parcel(rand_r(&seed))));
    if (seed % 16 == 0) CHECK(usleep(100) == 0);
  }
  return unused;
}

static void* resize(void* unused) {
  for (unsigned seed = 2; !is_over; dawdle()) {
    struct parcel* parcel = atomic_exchange(&slots[rand_r(&seed) % slot_count], NULL);
    if (parcel != NULL) parcel = realloc(parcel, sizeof *parcel + (size_t)rand_r(&seed) % 200000);
    drop(atomic_exchange(&slots[rand_r(&seed) % slot_count], parcel));
    if (seed % 16 == 0) CHECK(poll(NULL, 0, 1) == 0);
  }
  return unused;
}

/* It never allocates, and has its parcel only in a register. */
static void* juggle(void* unused) {
  block_all_signals();
  struct parcel* parcel = NULL;
  for (unsigned turn = 0; !is_over; ++turn) {
    parcel = atomic_exchange(&slots[turn * 7 % slot_count], parcel);
    if (turn % 65536 == 0) CHECK(usleep(500) == 0);
  }
  drop(parcel);
  return unused;
}

static void* carry_in_sleep(void* unused) {
  const int poller = epoll_create1(0);
  struct epoll_event event;
  sem_t never;
  sem_init(&never, 0, 0);
  struct parcel* parcel = NULL;
  for (unsigned turn = 0; !is_over; ++turn) {
    parcel = atomic_exchange(&slots[turn % slot_count], parcel);
    struct timespec time = {0, 300000};
    if (turn % 4 == 0) CHECK(nanosleep(&time, NULL) == 0);
    if (turn % 4 == 1) CHECK(epoll_wait(poller, &event, 1, 1) == 0);
    if (turn % 4 == 2) CHECK(select(0, NULL, NULL, NULL, &(struct timeval){0, 300}) == 0);
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_nsec += time.tv_nsec < 999000000 ? 500000 : 0;
    if (turn % 4 == 3) CHECK(sem_timedwait(&never, &time) == -1 && errno == ETIMEDOUT);
  }
  drop(parcel);
  return unused;
}

static void* write_much(void* unused) {
  static char bytes[200000];
  while (!is_over) CHECK(write(through_pipe[1], bytes, sizeof bytes) == sizeof bytes);
  close(through_pipe[1]);
  return unused;
}

static void* read_slowly(void* unused) {
  static char bytes[30000];
  for (ssize_t size; (size = read(through_pipe[0], bytes, sizeof bytes)) != 0;)
    CHECK(size > 0 && usleep(2000) == 0);
  return unused;
}

static void* use_and_end(void* parcel) {
  dawdle();
  drop(parcel);
  return NULL;
}

static void* start_threads(void* unused) {
  while (!is_over) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, use_and_end, new_parcel(7)) == 0 && usleep(2000) == 0);
    pthread_join(thread, NULL);
  }
  return unused;
}

static void on_child(int signal) { CHECK(signal != SIGCHLD); }

int main(int argc, char** argv) {
  void* (*const jobs[])(void*) = {replace,        replace,    resize,      juggle,
                                  carry_in_sleep, write_much, read_slowly, start_threads};
  enum { job_count = sizeof jobs / sizeof *jobs };
  pthread_t threads[job_count];
  CHECK(argc == 3 && pipe(through_pipe) == 0);
  signal(SIGCHLD, on_child);
  for (int i = 0; i < job_count; ++i) pthread_create(&threads[i], NULL, jobs[i], NULL);
  for (int left = atoi(argv[2]); left > 0; --left) {
    CHECK(usleep(1000) == 0);
    if (strcmp(argv[1], "call") == 0) memlog_snapshot(NULL);
    if (strcmp(argv[1], "signal") == 0) kill(getpid(), SIGUSR1);
  }
  is_over = 1;
  for (int i = 0; i < job_count; ++i) pthread_join(threads[i], NULL);
  CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
  return 0;
}
