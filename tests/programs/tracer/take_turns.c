// Two threads, or with an argument two processes, pass a turn back and forth and hold 50,000 bytes during
// theirs. They overlap in one round only, by a further 30,000, so any slip in the order changes the peak.
// build: -pthread
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../marker.h"

enum { ROUNDS = 5000 };
static sem_t* turns;

static void* play(void* second) {
  int self = second != NULL;
  void* overlap = NULL;
  for (int i = 0; i < ROUNDS; i++) {
    sem_wait(&turns[self]);
    free(overlap);
    free(malloc(50000));
    overlap = self && i == ROUNDS / 2 ? malloc(30000) : NULL;
    sem_post(&turns[!self]);
  }
  return NULL;
}

int main(int argc, char** argv) {
  turns = mmap(NULL, 2 * sizeof *turns, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  sem_init(&turns[0], 1, 1);
  sem_init(&turns[1], 1, 0);
  if (argc > 1) {
    pid_t child = fork();
    play(child == 0 ? argv : NULL);
    if (child != 0) await_success(child);
    return 0;
  }
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, play, argv) == 0);
  play(NULL);
  return pthread_join(thread, NULL);
}
