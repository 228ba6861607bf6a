// Overwrites its arguments and environment, as setproctitle does, changes folder, and forks.
// build:
// expect: allocs=60000 frees=60000 exit=0
#include <string.h>
#include <unistd.h>

#include "../marker.h"

int main(int argc, char** argv, char** environment) {
  for (int i = 0; i < argc; i++) memset(argv[i], 'x', strlen(argv[i]) + 1);
  for (; *environment; environment++) memset(*environment, 'x', strlen(*environment) + 1);
  argv[0] = NULL;
  CHECK(clearenv() == 0 && chdir("/") == 0);
  closefrom(3);
  pid_t child = fork();
  churn(30000);
  if (child != 0) await_success(child);
  return 0;
}
