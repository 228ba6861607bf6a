// Children end by exit and quick_exit while their other threads are inside malloc.
// build: -pthread
// expect: allocs=2020 frees=2020 exit=0
#include <pthread.h>
#include <unistd.h>

#include "../marker.h"

static void* work(void* unused) {
  for (int i = 0; i < 50000; i++) free(realloc(malloc(100), 2000));
  return unused;
}

static void last_words(void) { churn(1); }

int main(void) {
  for (int i = 0; i < 20; i++) {
    pid_t child = fork();
    if (child == 0) {
      pthread_t thread;
      for (int j = 0; j < 3; j++) CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
      CHECK(atexit(last_words) == 0 && at_quick_exit(last_words) == 0);
      churn(100);
      usleep(200);
      i % 2 ? exit(0) : quick_exit(0);
    }
    await_success(child);
  }
  return 0;
}
