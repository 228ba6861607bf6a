// Double fork, setsid, chdir("/"), every descriptor closed, then low and high
// ones reused. The first process adopts the daemon and reports its status.
// build:
// expect: allocs=10101 frees=10100 exit=0
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MARKER = 7777 };

static void churn(int count) {
  while (count--) free(malloc(MARKER));
}

static int serve(void* inherited) {
  alarm(5);  // A stuck daemon must not outlive the run.
  if (chdir("/")) return 1;
  closefrom(0);
  churn(5000);
  int file = memfd_create("state", 0);
  for (int fd = 0; fd < 1024; fd++) dup2(file, fd);
  churn(5000);
  free(inherited);
  return lseek(file, 0, SEEK_END) == 0 ? 0 : 2;  // Nobody else wrote here.
}

int main(void) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  void* inherited = malloc(MARKER);
  churn(100);
  if (fork() == 0) {
    setsid();
    if (fork() == 0) exit(serve(inherited));
    _exit(0);
  }
  int status, succeeded = 0;
  while (wait(&status) > 0) succeeded += status == 0;
  return succeeded == 2 ? 0 : 3;
}
