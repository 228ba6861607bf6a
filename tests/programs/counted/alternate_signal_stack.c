// A handler allocates on a small alternate stack that lies between inaccessible pages.
// The thread's very first allocation happens there.
// build: -pthread -Wl,-z,now
// expect: allocs=20000 frees=20000 exit=0
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../marker.h"

enum { GUARD = 65536, ROOM = 6144 };

static void on_signal(int number) { churn(number == SIGUSR1 ? 10 : 0); }

static void* work(void* unused) {
  size_t size = sysconf(_SC_MINSIGSTKSZ) + ROOM;
  char* area = mmap(NULL, size + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mprotect(area + GUARD, size, PROT_READ | PROT_WRITE) == 0);
  CHECK(sigaltstack(&(stack_t){.ss_sp = area + GUARD, .ss_size = size}, NULL) == 0);
  for (int i = 0; i < 1000; i++) raise(SIGUSR1);
  return unused;
}

int main(void) {
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
  work(NULL);
  return pthread_join(thread, NULL);
}
