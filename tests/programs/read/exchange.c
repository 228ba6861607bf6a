// Three threads keep freeing each other's blocks until the program is killed.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic(void*) mailbox;

static void* exchange(void* unused) {
  for (;;) {
    for (int i = 0; i < 200; ++i) free(atomic_exchange(&mailbox, malloc(40)));
    usleep(500);
  }
  return unused;
}

int main(void) {
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, exchange, NULL);
  puts("started");
  fflush(stdout);
  exchange(NULL);
}
