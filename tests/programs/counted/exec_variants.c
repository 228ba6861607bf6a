// The remaining ways to exec, the last from a second thread while the first is allocating.
// build: -pthread
// expect: allocs=700 frees=700 exit=6
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../marker.h"

static void* replace_process(void* arguments) {
  execv(*(char**)arguments, arguments);
  _exit(99);
}

int main(int argc, char** argv) {
  int stage = argc > 1 ? atoi(argv[1]) : 0;
  char next[] = {'1' + stage, '\0'};
  char *self = argv[0], *arguments[] = {self, next, NULL};
  pthread_t thread;
  churn(100);
  switch (stage) {
    case 0: return execle(self, self, next, (char*)NULL, environ);
    case 1: return execlp(self, self, next, (char*)NULL);
    case 2: return execvpe(self, arguments, environ);
    case 3: return execveat(AT_FDCWD, self, arguments, environ, 0);
    case 4: return syscall(SYS_execve, self, arguments, environ);
    case 5:
      CHECK(pthread_create(&thread, NULL, replace_process, arguments) == 0);
      for (;;) free(malloc(100));
    default: return stage;
  }
}
