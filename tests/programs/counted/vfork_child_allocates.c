// As shells do, children that share the parent's memory allocate, close descriptors, and then exec or
// _exit. The parent frees their blocks, and its own tracing must go on.
// build:
// expect: allocs=60230 frees=60230 exit=0
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "../marker.h"

static _Alignas(16) char stack[1 << 18];
static void* volatile from_child;

static int child_main(void* path) {
  from_child = malloc(MARKER);
  closefrom(3);
  churn(1000);
  execl(path, path, "child", (char*)NULL);
  _exit(0);
}

static void finish(pid_t child) {
  await_success(child);
  free(from_child);
  churn(1000);
}

static void run_with_vfork(char* path) {
  pid_t child = vfork();
  if (child == 0) child_main(path);
  finish(child);
}

int main(int argc, char** argv) {
  if (argc > 1) {
    churn(10);
    return 0;
  }
  for (int i = 0; i < 10; i++) {
    run_with_vfork(argv[0]);
    run_with_vfork("");
    finish(clone(child_main, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, argv[0]));
  }
  return 0;
}
