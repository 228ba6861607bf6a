// Counts SIGRTMIN, which the kernel never merges, and prints the count at SIGRTMIN + 1.
#include <signal.h>
#include <stdio.h>

int main(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGRTMIN);
  sigaddset(&set, SIGRTMIN + 1);
  sigprocmask(SIG_BLOCK, &set, NULL);
  puts("ready");
  fflush(stdout);
  int count = 0;
  while (sigwaitinfo(&set, NULL) == SIGRTMIN) ++count;
  printf("%d\n", count);
  return 0;
}
