// One coroutine is resumed by a new thread each time, and frees what it allocated under the last.
// build: -pthread
// expect: allocs=200 frees=199 exit=0
#include <pthread.h>
#include <ucontext.h>

#include "../marker.h"

static ucontext_t coroutine, scheduler;
static char stack[65536];

static void run(void) {
  for (;;) {
    void* block = malloc(MARKER);
    swapcontext(&coroutine, &scheduler);
    free(block);
  }
}

static void* resume(void* unused) {
  swapcontext(&scheduler, &coroutine);
  return unused;
}

int main(void) {
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&coroutine, run, 0);
  for (int i = 0; i < 200; i++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, resume, NULL) == 0 && pthread_join(thread, NULL) == 0);
  }
  return 0;
}
