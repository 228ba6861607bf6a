// Six images under one pid, joined by different exec calls, each after a failed
// exec. No image may lose its tail or overwrite an earlier image's log.
// build:
// expect: allocs=606 frees=600 exit=5
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { MARKER = 7777 };

static void churn(int count) {
  while (count--) free(malloc(MARKER));
}

int main(int argc, char** argv) {
  int stage = argc > 1 ? atoi(argv[1]) : 0;
  char next[] = {'1' + stage, '\0'};
  char *self = argv[0], *arguments[] = {self, next, NULL};

  if (!malloc(MARKER)) return 1;
  churn(50);
  execv("", arguments);
  churn(50);

  switch (stage) {
    case 0: execv(self, arguments); break;
    case 1: execl(self, self, next, (char*)NULL); break;
    case 2: execvp(self, arguments); break;
    case 3: execve(self, arguments, environ); break;
    case 4: fexecve(open(self, O_RDONLY | O_CLOEXEC), arguments, environ); break;
    default: return stage;
  }
  return 1;
}
