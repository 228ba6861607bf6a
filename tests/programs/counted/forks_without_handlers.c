// _Fork, clone and the bare system call copy the process and run no atfork handler. Parent and
// child then allocate at once, at the same addresses. The last child shares its descriptors.
// build:
// expect: allocs=80001 frees=80001 exit=0
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../marker.h"

static _Alignas(16) char stack[1 << 18];
static void* inherited;

static int child_main(void* unused) {
  free(inherited);
  churn(10000);
  _exit(unused != NULL);
}

static void run_beside(pid_t child) {
  if (child == 0) child_main(NULL);
  churn(10000);
  await_success(child);
}

int main(void) {
  inherited = malloc(MARKER);
  run_beside(_Fork());
  run_beside(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
  run_beside(clone(child_main, stack + sizeof stack, SIGCHLD, NULL));
  run_beside(clone(child_main, stack + sizeof stack, CLONE_FILES | SIGCHLD, NULL));
  free(inherited);
  return 0;
}
