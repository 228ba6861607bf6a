// Three threads keep freeing each other's blocks until the program is killed. They slow down as they go, so
// that even a slow reader catches up.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic(void*) mailbox;

static void* exchange(void* unused) {
  for (int pause_us = 500;; pause_us += 5) {
    for (int i = 0; i < 200; ++i) free(atomic_exchange(&mailbox, malloc(40)));
    usleep(pause_us);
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
