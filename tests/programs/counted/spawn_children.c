// Starts itself by vfork, posix_spawn, system and popen, none of which run
// atfork handlers. One vfork child fails to exec and calls _exit.
// build:
// expect: allocs=405 frees=405 exit=0
#include <assert.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MARKER = 7777 };
extern char** environ;

static int finish(pid_t child) {
  int status;
  assert(waitpid(child, &status, 0) == child && WIFEXITED(status));
  free(malloc(MARKER));
  return WEXITSTATUS(status);
}

static int run_with_vfork(const char* path, char** arguments) {
  pid_t child = vfork();
  if (child == 0) {
    execv(path, arguments);
    _exit(127);
  }
  return finish(child);
}

int main(int argc, char** argv) {
  if (argc > 1) {
    for (int i = 0; i < 100; i++) free(malloc(MARKER));
    return 0;
  }
  void* held = malloc(MARKER);
  char* arguments[] = {argv[0], "child", NULL};
  assert(run_with_vfork(argv[0], arguments) == 0);
  assert(run_with_vfork("", arguments) == 127);

  pid_t child;
  assert(posix_spawn(&child, argv[0], NULL, NULL, arguments, environ) == 0);
  assert(finish(child) == 0);

  setenv("SELF", argv[0], 1);
  assert(system("\"$SELF\" child") == 0);
  assert(pclose(popen("\"$SELF\" child", "r")) == 0);
  free(malloc(MARKER));
  free(held);
  return 0;
}
