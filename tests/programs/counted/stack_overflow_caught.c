// Threads map memory with less and less stack left, as a runtime that catches overflow lets
// them. Wherever the stack runs out, the program's handler must get the fault.
// build: -pthread -Wl,-z,now
// expect: allocs=100 frees=100 exit=0
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#include "../marker.h"

static sigjmp_buf recovery;
static char signal_stack[1 << 16];

static void recover(int signal) { siglongjmp(recovery, signal); }

// Unlike malloc, mmap holds no lock that a jump would leave taken.
__attribute__((noinline)) static void map_below(size_t used_bytes) {
  *(volatile char*)alloca(used_bytes) = 0;
  munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
}

static void* run(void* data) {
  CHECK(sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL) == 0);
  char* lowest = *(char**)data;
  if (sigsetjmp(recovery, 1) == 0) map_below((size_t)((char*)__builtin_frame_address(0) - lowest));
  return NULL;
}

int main(void) {
  enum { GUARD = 1 << 16, STACK = 1 << 18 };
  CHECK(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover, .sa_flags = SA_ONSTACK}, NULL) == 0);
  char* memory = mmap(NULL, GUARD + STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mprotect(memory + GUARD, STACK, PROT_READ | PROT_WRITE) == 0);
  pthread_attr_t attributes;
  CHECK(pthread_attr_init(&attributes) == 0 &&
        pthread_attr_setstack(&attributes, memory + GUARD, STACK) == 0);
  for (int room_bytes = 0; room_bytes < 2048; room_bytes += 16) {
    char* lowest = memory + GUARD + room_bytes;
    pthread_t thread;
    CHECK(pthread_create(&thread, &attributes, run, &lowest) == 0 && pthread_join(thread, NULL) == 0);
  }
  churn(100);
  return 0;
}
