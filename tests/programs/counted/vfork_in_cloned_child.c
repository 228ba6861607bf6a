// A child that ran no fork handlers starts a program by vfork before it has allocated anything.
// build:
// expect: allocs=220 frees=220 exit=0
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "../marker.h"

static _Alignas(16) char stack[1 << 18];

static int child_main(void* path) {
  pid_t child = vfork();
  if (child == 0) {
    execl(path, path, "child", (char*)NULL);
    _exit(127);
  }
  await_success(child);
  churn(100);
  return 0;
}

int main(int argc, char** argv) {
  if (argc > 1) {
    churn(10);
    return 0;
  }
  await_success(clone(child_main, stack + sizeof stack, SIGCHLD, argv[0]));
  pid_t child = _Fork();
  if (child == 0) _exit(child_main(argv[0]));
  await_success(child);
  return 0;
}
