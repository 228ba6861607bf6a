// Starts argv[1] threads that allocate argv[2] times in a scope and stay, then forks argv[3] generations
// deep. The last process prints its count of mappings and their bytes. build: -pthread
#include <memlog.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include "../marker.h"

static sem_t started;

static void* work(void* rounds) {
  MEMLOG_SCOPE("work");
  churn((long)rounds);
  sem_post(&started);
  for (;;) pause();
}

int main(int argc, char** argv) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 128 << 10);
  sem_init(&started, 0, 0);
  for (int i = 0; i < atoi(argv[1]); ++i) {
    pthread_t thread;
    CHECK(pthread_create(&thread, &small, work, (void*)atol(argv[2])) == 0);
    while (sem_wait(&started) != 0) {
    }
  }
  for (int generation = 0; generation < atoi(argv[3]); ++generation) {
    const pid_t child = fork();
    if (child != 0) await_success(child), _exit(0);
    churn(1);
  }
  FILE* maps = fopen("/proc/self/maps", "r");
  long count = 0, size_bytes = 0;
  for (unsigned long start, end; fscanf(maps, "%lx-%lx%*[^\n]", &start, &end) == 2; ++count)
    size_bytes += end - start;
  printf("%ld %ld", count, size_bytes);
}
