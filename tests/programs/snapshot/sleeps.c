// Sleeps for 150 ms in each call that it is given the name of, and says which ended wrongly or too soon.
// With `threaded` first, the C library takes its paths for threads.
// build: -pthread
#define _GNU_SOURCE
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

enum { sleep_ms = 150 };
static const struct timespec duration = {0, sleep_ms * 1000000};
static char bytes[1 << 20];

static double now_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static struct timespec deadline(clockid_t clock) {
  struct timespec time;
  clock_gettime(clock, &time);
  time.tv_nsec += duration.tv_nsec;
  return (struct timespec){time.tv_sec + time.tv_nsec / 1000000000, time.tv_nsec % 1000000000};
}

static volatile sig_atomic_t has_rung;
static void on_alarm(int signal) { has_rung = signal; }

/* The program's own signal must still interrupt. */
static int set_alarm(void) {
  has_rung = 0;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
  return setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, sleep_ms * 1000}}, NULL) == 0;
}

/* A child that waits, and then reads or writes all the bytes in parts. */
static int slow_peer(int writes) {
  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  if (fork() != 0) return close(ends[1]), ends[0];
  for (size_t part = 0; part < 4; ++part) {
    usleep(sleep_ms * 1000 / 2);
    if (writes) send(ends[1], bytes, sizeof bytes / 4, 0);
    if (!writes) recv(ends[1], bytes, sizeof bytes / 4, MSG_WAITALL);
  }
  _exit(0);
}

static int ends_well(const char* name) {
#define CALL(call, outcome) \
  if (strcmp(name, call) == 0) return outcome
  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  struct pollfd file = {ends[0], POLLIN, 0};
  struct epoll_event event;
  struct timeval timeout = {0, sleep_ms * 1000};
  setsockopt(ends[1], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
  fd_set files;
  FD_ZERO(&files);
  FD_SET(ends[0], &files);
  sigset_t none, other;
  sigemptyset(&none);
  sigemptyset(&other);
  sigaddset(&other, SIGUSR2);
  sem_t never;
  sem_init(&never, 0, 0);
  int word = 0;
  struct timespec time = duration;

  CALL("usleep", usleep(sleep_ms * 1000) == 0);
  CALL("nanosleep", nanosleep(&time, &time) == 0);
  CALL("clock_nanosleep",
       (time = deadline(CLOCK_MONOTONIC), clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, NULL) == 0));
  CALL("poll", poll(&file, 1, sleep_ms) == 0);
  CALL("ppoll", ppoll(&file, 1, &duration, &none) == 0);
  CALL("select", select(ends[0] + 1, &files, NULL, NULL, &timeout) == 0);
  CALL("pselect", pselect(ends[0] + 1, &files, NULL, NULL, &duration, &none) == 0);
  CALL("epoll_wait", epoll_wait(epoll_create1(0), &event, 1, sleep_ms) == 0);
  CALL("epoll_pwait", epoll_pwait(epoll_create1(0), &event, 1, sleep_ms, &none) == 0);
  CALL("sigtimedwait", sigtimedwait(&other, NULL, &duration) == -1 && errno == EAGAIN);
  CALL("sem_timedwait",
       (time = deadline(CLOCK_REALTIME), sem_timedwait(&never, &time) == -1 && errno == ETIMEDOUT));
  CALL("futex", syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &duration) == -1 && errno == ETIMEDOUT);
  CALL("timed_socket", read(ends[1], bytes, 1) == -1 && errno == EAGAIN);
  CALL("write", write(slow_peer(0), bytes, sizeof bytes) == sizeof bytes);
  CALL("recv_all", recv(slow_peer(1), bytes, sizeof bytes, MSG_WAITALL) == sizeof bytes);
  CALL("pause", set_alarm() && pause() == -1 && has_rung);
  CALL("sigsuspend", set_alarm() && sigsuspend(&none) == -1 && has_rung);
  CALL("interrupted_poll", set_alarm() && poll(&file, 1, 3600000) == -1 && has_rung);
  CALL("interrupted_read", set_alarm() && read(ends[0], bytes, 1) == -1 && has_rung);
  return 0;
}

static void* end_at_once(void* unused) { return unused; }

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    pthread_t thread;
    if (strcmp(argv[i], "threaded") == 0) {
      pthread_create(&thread, NULL, end_at_once, NULL);
      pthread_join(thread, NULL);
      continue;
    }
    const double start_ms = now_ms();
    if (!ends_well(argv[i]))
      printf("%s failed: %s\n", argv[i], strerror(errno));
    else if (now_ms() - start_ms < sleep_ms)
      printf("%s ended early\n", argv[i]);
  }
  return 0;
}
