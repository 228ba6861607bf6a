// A scheduler runs two fibers in turn, each with scopes open while it waits. A block's size says where it
// belongs.
#include <memlog.h>
#include <ucontext.h>

#include "../marker.h"

static struct Fiber {
  ucontext_t registers;
  memlog_context scopes;
  char stack[1 << 16];
} fibers[2];
static ucontext_t scheduler;

static void use(size_t size) { free(malloc(size)); }

static void work(int index) {
  MEMLOG_SCOPE(index ? "writer" : "reader");
  {
    MEMLOG_SCOPE("waiting");
    CHECK(swapcontext(&fibers[index].registers, &scheduler) == 0);
    use(index ? 1 : 10);
  }
  use(index ? 100 : 1000);
}

static void run(struct Fiber* fiber) {
  const memlog_visit visit = memlog_enter_context(fiber->scopes);
  CHECK(swapcontext(&scheduler, &fiber->registers) == 0);
  fiber->scopes = memlog_leave_context(visit);
  use(10000);
}

int main(void) {
  for (int i = 0; i < 2; i++) {
    CHECK(getcontext(&fibers[i].registers) == 0);
    fibers[i].registers.uc_stack = (stack_t){.ss_sp = fibers[i].stack, .ss_size = sizeof fibers[i].stack};
    fibers[i].registers.uc_link = &scheduler;
    makecontext(&fibers[i].registers, (void (*)(void))work, 1, i);
    run(&fibers[i]);
  }
  // Deeper than when the fibers opened their scopes.
  MEMLOG_SCOPE("loop");
  MEMLOG_SCOPE("turn");
  for (int i = 0; i < 2; i++) run(&fibers[i]);
  return 0;
}
