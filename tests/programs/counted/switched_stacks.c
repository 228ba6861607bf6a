// A fiber library's own stack switch, whose unwind information doesn't know of the switch: by it,
// the caller's frame lies in the inaccessible page above the new stack. Stacks are unmapped after use.
// build:
// expect: allocs=200 frees=200 exit=0
#include <sys/mman.h>

#include "../marker.h"

enum { STACK = 65536 };

void call_on_stack(void (*function)(void), void* top);
#if defined(__x86_64__)
__asm__(
    ".text\n call_on_stack:\n .cfi_startproc\n"
    "push %rbx\n .cfi_def_cfa_offset 16\n mov %rsp, %rbx\n mov %rsi, %rsp\n"
    "call *%rdi\n"
    "mov %rbx, %rsp\n pop %rbx\n .cfi_def_cfa_offset 8\n ret\n .cfi_endproc");
#else
__asm__(
    ".text\n call_on_stack:\n .cfi_startproc\n"
    "stp x19, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n .cfi_offset x30, -8\n mov x19, sp\n mov sp, x1\n"
    "blr x0\n"
    "mov sp, x19\n ldp x19, x30, [sp], 16\n ret\n .cfi_endproc");
#endif

static void fiber(void) { churn(2); }

int main(void) {
  for (int i = 0; i < 100; i++) {
    size_t size = STACK * (1 + i % 3);
    char* area = mmap(NULL, size + STACK, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(area, size, PROT_READ | PROT_WRITE) == 0);
    call_on_stack(fiber, area + size);
    munmap(area, size + STACK);
  }
  return 0;
}
