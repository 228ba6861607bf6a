// Threads with PTHREAD_STACK_MIN stacks, 4 KiB of them in use. A tracer's static
// TLS and its stack frames both come out of what is left.
// build: -pthread
// expect: allocs=800 frees=800 exit=0
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MARKER = 7777, THREADS = 8 };

static void* work(void* unused) {
  char buffer[4096];
  memset(buffer, 1, sizeof buffer);
  for (int i = 0; i < 100; i++) free(memcpy(malloc(MARKER), buffer, sizeof buffer));
  return unused;
}

int main(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN)) return 1;
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++)
    if (pthread_create(&threads[i], &attributes, work, NULL)) return 2;
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  return 0;
}
