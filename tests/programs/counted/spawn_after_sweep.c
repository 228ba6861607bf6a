// Closes every descriptor where no wrapper sees it, and at once starts a child, in each of the ways to.
// build:
// expect: allocs=500 frees=500 exit=0
#define _GNU_SOURCE
#include <spawn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../marker.h"

static void sweep(void) {
  for (int number = 3; number < 1024; number++) syscall(SYS_close, number);
}

static void run_forked(char** arguments, int shares_memory) {
  pid_t child = shares_memory ? vfork() : fork();
  if (child == 0) {
    execv(arguments[0], arguments);
    _exit(127);
  }
  await_success(child);
}

int main(int argc, char** argv) {
  if (argc > 1) {
    churn(100);
    return 0;
  }
  char* arguments[] = {argv[0], "child", NULL};
  setenv("SELF", argv[0], 1);
  pid_t child;
  sweep();
  CHECK(posix_spawn(&child, argv[0], NULL, NULL, arguments, environ) == 0);
  await_success(child);
  sweep();
  CHECK(system("\"$SELF\" child") == 0);
  sweep();
  CHECK(pclose(popen("\"$SELF\" child", "r")) == 0);
  for (int shares_memory = 0; shares_memory < 2; shares_memory++) {
    sweep();
    run_forked(arguments, shares_memory);
  }
  return 0;
}
