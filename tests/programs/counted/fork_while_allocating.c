// Forks while other threads allocate. Each child frees an inherited block and
// allocates ten; nothing the parent had buffered may be logged twice.
// build: -pthread
// expect: allocs=31001 frees=31001 exit=0
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MARKER = 7777, THREADS = 3, ROUNDS = 10000, CHILDREN = 100 };
static atomic_bool done;

static void* work(void* unused) {
  for (long i = 0; i < ROUNDS || (!done && i < 50 * ROUNDS); i++) free(malloc(i < ROUNDS ? MARKER : 2000));
  return unused;
}

int main(void) {
  void* inherited = malloc(MARKER);
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    if (pthread_create(&threads[i], NULL, work, NULL)) return 1;
  for (int i = 0; i < CHILDREN; i++) {
    if (fork() == 0) {
      alarm(5);  // A deadlocked child must not outlive the run.
      free(inherited);
      for (int j = 0; j < 10; j++) free(malloc(MARKER));
      exit(0);
    }
  }
  done = 1;
  int status, succeeded = 0;
  while (wait(&status) > 0) succeeded += status == 0;
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  free(inherited);
  return succeeded == CHILDREN ? 0 : 2;
}
