// Allocates at the ends of known chains of calls: plain, through libc, in a signal handler and in a thread.
// build: -pthread -O2 -fno-optimize-sibling-calls -fomit-frame-pointer
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#define NOINLINE __attribute__((noinline))

NOINLINE void leaf(void) { free(malloc(7777)); }

NOINLINE void with_alloca(size_t size) {
  *(volatile char*)alloca(size) = 0;
  leaf();
}

NOINLINE int compare(const void* a, const void* b) {
  leaf();
  return *(const int*)a - *(const int*)b;
}

NOINLINE void through_libc(void) {
  int pair[] = {2, 1};
  qsort(pair, 2, sizeof *pair, compare);
}

NOINLINE void handler(int number) { with_alloca((size_t)number); }
NOINLINE void interrupted(void) { raise(SIGUSR1); }

NOINLINE void* thread_main(void* unused) {
  leaf();
  return unused;
}

int main(int argc, char** argv) {
  (void)argv;
  for (int i = 0; i < 100; ++i) with_alloca((size_t)(argc + i) * 16);
  through_libc();
  signal(SIGUSR1, handler);
  interrupted();
  pthread_t thread;
  pthread_create(&thread, NULL, thread_main, NULL);
  pthread_join(thread, NULL);
  nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
  free(malloc(8888));
  return 0;
}
