// Its handlers are to run as they would untraced. It exits with 0 if they do.
//   signal_stack: it sleeps with a signal stack, which the handler hasn't asked for and wouldn't fit
//   held_back:    SIGUSR1 is sent while the handler that ends sigsuspend has it blocked
#define _GNU_SOURCE
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "../marker.h"

static volatile sig_atomic_t rings;

static void use_much_stack(int signal) {
  volatile char room[100000];
  for (size_t left = sizeof room; left >= 500; left -= 500) room[left - 1] = (char)signal;
  ++rings;
}

static void sleep_with_signal_stack(void) {
  char* pages = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const stack_t stack = {.ss_sp = pages + (1 << 19), .ss_size = 1 << 16};
  CHECK(mprotect(stack.ss_sp, stack.ss_size, PROT_READ | PROT_WRITE) == 0 && sigaltstack(&stack, NULL) == 0);
  signal(SIGALRM, use_much_stack);
  CHECK(poll(NULL, 0, 100) == 0 && usleep(100000) == 0);
  ualarm(100000, 0);
  CHECK(poll(NULL, 0, 20000) == -1 && errno == EINTR && rings == 1);
  ualarm(100000, 0);
  CHECK(nanosleep(&(struct timespec){20, 0}, NULL) == -1 && errno == EINTR && rings == 2);
}

static void send_held_back(int signal) {
  if (rings++ == 0 && signal == SIGALRM) raise(SIGUSR1);
}

static void suspend_until_alarm(void) {
  struct sigaction action = {.sa_handler = send_held_back};
  sigaddset(&action.sa_mask, SIGUSR1);
  sigaction(SIGALRM, &action, NULL);
  sigset_t alarm_only, none;
  sigemptyset(&none);
  sigemptyset(&alarm_only);
  sigaddset(&alarm_only, SIGALRM);
  sigprocmask(SIG_BLOCK, &alarm_only, NULL);
  ualarm(10000, 900000);
  sigsuspend(&none);
  CHECK(rings == 1);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  if (strcmp(argv[1], "signal_stack") == 0) {
    sleep_with_signal_stack();
  } else {
    suspend_until_alarm();
  }
  return 0;
}
