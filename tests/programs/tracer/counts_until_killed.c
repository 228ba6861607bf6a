// Threads allocate until the process is killed, and count each call that has returned in the file
// `counts`: per thread, allocations then frees. Thread i allocates MARKER + i bytes.
// build: -pthread
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../marker.h"

enum { THREADS = 3, MOST_ROUNDS = 100000 };
static volatile int64_t (*counts)[2];

static void* work(void* index) {
  long self = (long)index;
  for (int i = 0; i < MOST_ROUNDS; i++) {
    void* block = malloc(MARKER + self);
    counts[self][0]++;
    free(block);
    counts[self][1]++;
  }
  pause();
  return NULL;
}

int main(void) {
  size_t size = THREADS * sizeof *counts;
  int file = open("counts", O_RDWR | O_CREAT | O_TRUNC, 0600);
  CHECK(ftruncate(file, size) == 0);
  counts = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  CHECK(write(1, "started", 7) == 7);
  pthread_t thread;
  for (long i = 1; i < THREADS; i++) CHECK(pthread_create(&thread, NULL, work, (void*)i) == 0);
  work(NULL);
}
