/* Forks COUNT children, of which the nth keeps n * 1000 bytes. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void* volatile kept;

int main(int argc, char** argv) {
  const size_t count = argc > 1 ? (size_t)atoi(argv[1]) : 0;
  for (size_t n = 1; n <= count; ++n) {
    if (fork() == 0) {
      kept = malloc(n * 1000);
      exit(0);
    }
    wait(NULL);
  }
  return 0;
}
