// Allocates on stacks that it switches to behind the unwind information's back, so that a walk reads past
// their tops. Then what lies there goes away.
//
// usage: switched_stacks TURNS neighbour|shorter    Each run has 2^TURNS stacks, and 64 blocks or more.
// build: -fomit-frame-pointer
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static unsigned turns;
static void* volatile block;

__attribute__((noinline)) static void branch(unsigned left) {
  if (left == 0) {
    block = malloc(77);
    free(block);
  } else {
    branch(left - 1);
    branch(left - 1);
  }
  block = NULL;
}

// Its frame, run_below's and branch's are laid out alike, so a resumed walk can mistake one for another.
static void work(void) {
  branch(turns);
  block = NULL;
}

__attribute__((noinline)) static void run_below(char* top, void (*function)(void)) {
#ifdef __x86_64__
  __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
                   : "+D"(top), "+S"(function)
                   :
                   : "rbx", "memory");
#else
  __asm__ volatile("mov x19, sp; mov sp, %0; blr %1; mov sp, x19"
                   : "+r"(top), "+r"(function)
                   :
                   : "x19", "x30", "memory");
#endif
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  turns = (unsigned)atoi(argv[1]);
  const size_t half_bytes = 1 << 18;
  char* const memory = mmap(NULL, 2 * half_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* const middle = memory + half_bytes;
  // With "shorter", stacks first run across the middle, so that some frame starts exactly there.
  const int is_shorter = strcmp(argv[2], "shorter") == 0;
  const volatile size_t count = is_shorter ? 8 : 1;
  for (size_t run = 0; run <= count; ++run) {
    if (run == count && mprotect(middle, half_bytes, PROT_NONE) != 0) return 2;
    for (volatile unsigned done = 0; done < 64; done += 1U << turns)
      run_below(middle + (is_shorter ? 16 * (count - run) : 0), work);
  }
  return 0;
}
