// Usage: many_stacks THREADS BITS. Each thread keeps a block from each of 2^BITS distinct stacks.
// While all are alive, prints the process's anonymous and its whole resident memory, in bytes.
// build: -pthread
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "../marker.h"

static pthread_barrier_t finished;

__attribute__((noipa)) static long branch(long depth) {
  if (depth == 0) return malloc(8) != NULL;
  long left = branch(depth - 1);
  // Volatile, or the compiler would turn the second call into a loop, and most stacks would be equal.
  volatile long right = branch(depth - 1);
  return left + right;
}

static void* work(void* bits) {
  branch((long)bits);
  pthread_barrier_wait(&finished);
  pause();
  return NULL;
}

static long resident_bytes(const char* format) {
  char line[256];
  long kibibytes = 0;
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) sscanf(line, format, &kibibytes);
  fclose(status);
  return kibibytes * 1024;
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  int threads = atoi(argv[1]);
  pthread_t thread;
  pthread_barrier_init(&finished, NULL, threads);
  for (int i = 1; i < threads; i++) CHECK(pthread_create(&thread, NULL, work, (void*)atol(argv[2])) == 0);
  branch(atol(argv[2]));
  pthread_barrier_wait(&finished);
  // Lets a tracer's next time mark see the final size.
  usleep(30000);
  printf("%ld %ld\n", resident_bytes("RssAnon: %ld"), resident_bytes("VmRSS: %ld"));
  return 0;
}
