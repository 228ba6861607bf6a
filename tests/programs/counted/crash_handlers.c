// Handlers allocate after a call through a null pointer and after a stack overflow, as crash
// reporters do, then jump back into the program.
// build:
// expect: allocs=204 frees=204 exit=0
#include <setjmp.h>
#include <signal.h>
#include <sys/resource.h>

#include "../marker.h"

static sigjmp_buf recovery;
static char handler_stack[65536];
static void (*volatile nowhere)(void);
static volatile int forever = 1;

static void on_fault(int number) {
  churn(1);
  siglongjmp(recovery, number);
}

static int overflow(volatile char* above) {
  volatile char frame[3000];
  frame[0] = *above;
  return forever ? overflow(frame) + frame[0] : 0;
}

int main(void) {
  CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20}) == 0);
  CHECK(sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL) == 0);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, NULL);
  for (volatile int i = 0; i < 102; i++) {
    if (sigsetjmp(recovery, 1) == 0) i < 100 ? nowhere() : (void)overflow(handler_stack);
    churn(1);
  }
  return 0;
}
