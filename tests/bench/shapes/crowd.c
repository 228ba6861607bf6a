// Starts 13,000 threads that each allocate and stay.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t started;

static void* work(void* unused) {
  void* volatile block = malloc(100);
  sem_post(&started);
  pause();
  return block ? unused : NULL;
}

int main(void) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 65536);
  sem_init(&started, 0, 0);
  pthread_t thread;
  int count = 0;
  for (; count < 13000 && pthread_create(&thread, &small, work, NULL) == 0; count++) sem_wait(&started);
  printf("%d\n", count);
}
