// Allocates 1 MiB, then as much again for each SIGUSR1, and exits on SIGTERM.
#include <signal.h>
#include <stdlib.h>

#include "memlog.h"

int main(void) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  sigaddset(&signals, SIGTERM);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  int received = 0;
  do {
    MEMLOG_SCOPE("requests");
    void* volatile block = malloc(1 << 20);
    memlog_pool_alloc(block, 64, "Request");
  } while (sigwait(&signals, &received) == 0 && received == SIGUSR1);
  return 0;
}
