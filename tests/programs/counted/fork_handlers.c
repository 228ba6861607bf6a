// atfork handlers that allocate, registered before and after any library's, and forks from a second
// thread and from a signal handler. Each child starts a thread of its own.
// build: -pthread
// expect: allocs=212 frees=212 exit=0
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "../marker.h"

static void churn_once(void) { churn(1); }

static void register_handlers(void) { pthread_atfork(churn_once, churn_once, churn_once); }
__attribute__((used, section(".preinit_array"))) static void (*earliest)(void) = register_handlers;

static void in_thread(void* (*function)(void*)) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, function, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void* work(void* unused) {
  churn(100);
  return unused;
}

static void* fork_child(void* unused) {
  pid_t child = fork();
  if (child == 0) {
    in_thread(work);
    exit(0);
  }
  await_success(child);
  return unused;
}

static void on_signal(int number) { fork_child(&number); }

int main(void) {
  register_handlers();
  in_thread(fork_child);
  signal(SIGUSR1, on_signal);
  return raise(SIGUSR1);
}
