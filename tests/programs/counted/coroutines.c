// Allocates on makecontext stacks of 16 KiB that lie between inaccessible pages,
// outside the bounds of the thread's own stack.
// build:
// expect: allocs=3200 frees=3200 exit=0
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { MARKER = 7777, COUNT = 16, ROUNDS = 200, STACK = 16384, GUARD = 65536 };
static ucontext_t scheduler, contexts[COUNT];

static void run(int index) {
  for (int i = 0; i < ROUNDS; i++) {
    void* block = malloc(MARKER);
    swapcontext(&contexts[index], &scheduler);
    free(block);
  }
}

static void create(int index) {
  char* area = mmap(NULL, STACK + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (area == MAP_FAILED || mprotect(area + GUARD, STACK, PROT_READ | PROT_WRITE)) exit(1);
  getcontext(&contexts[index]);
  contexts[index].uc_stack = (stack_t){.ss_sp = area + GUARD, .ss_size = STACK};
  contexts[index].uc_link = &scheduler;
  makecontext(&contexts[index], (void (*)(void))run, 1, index);
}

static void resume(int index) { swapcontext(&scheduler, &contexts[index]); }

int main(void) {
  for (int i = 0; i < COUNT; i++) create(i);
  for (int step = 0; step < COUNT * (ROUNDS + 1); step++) resume(step % COUNT);
  return 0;
}
