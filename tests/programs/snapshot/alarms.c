// Waits for an alarm 30 times in the call that it is given the name of, and prints how many of them rang
// without ending the wait. A second ring ends it.
#define _GNU_SOURCE
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/time.h>
#include <unistd.h>

static volatile sig_atomic_t rings;
static void on_alarm(int signal) { rings += signal == SIGALRM; }

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  // Snapshots are to take most of the time.
  void* volatile kept = memset(malloc(4 << 20), 1, 4 << 20);
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
  sigset_t none;
  sigemptyset(&none);
  const int events = epoll_create1(0);
  struct epoll_event event;
  int missed = 0;
  for (int round = 0; round < 30; ++round) {
    rings = 0;
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 300000}, {0, 30000 + 100 * round}}, NULL);
    if (strcmp(argv[1], "pause") == 0) pause();
    if (strcmp(argv[1], "sigsuspend") == 0) sigsuspend(&none);
    if (strcmp(argv[1], "ppoll") == 0) ppoll(NULL, 0, NULL, &none);
    if (strcmp(argv[1], "pselect") == 0) pselect(0, NULL, NULL, NULL, NULL, &none);
    if (strcmp(argv[1], "epoll_pwait") == 0) epoll_pwait(events, &event, 1, 60000, &none);
    if (strcmp(argv[1], "poll") == 0) poll(NULL, 0, -1);
    missed += rings != 1;
  }
  free(kept);
  printf("%d\n", missed);
  return 0;
}
