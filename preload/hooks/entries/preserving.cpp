#include "hooks/entries/preserving.h"

#ifdef __x86_64__
asm(R"(
  .pushsection .text
  .globl memlog_preserving_hook
  .hidden memlog_preserving_hook
  .type memlog_preserving_hook, @function
memlog_preserving_hook:
  .cfi_startproc
  .cfi_def_cfa_offset 16
  xchg %rbp, (%rsp)
  .cfi_offset %rbp, -16
  push %rbp
  .cfi_def_cfa_offset 24
  lea 8(%rsp), %rbp
  .cfi_def_cfa %rbp, 16
  .irp register, rax, r11, r10, r9, r8, rcx, rdx, rsi, rdi
  push %\register
  .endr
  mov %rsp, %rdi
  and $-16, %rsp
  sub $256, %rsp
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movaps %xmm\n, 16 * \n(%rsp)
  .endr
  call memlog_call_preserving
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movaps 16 * \n(%rsp), %xmm\n
  .endr
  lea -80(%rbp), %rsp
  .irp register, rdi, rsi, rdx, rcx, r8, r9, r10, r11, rax
  pop %\register
  .endr
  leave
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  ret
  .cfi_endproc
  .size memlog_preserving_hook, . - memlog_preserving_hook
  .popsection
)");
#else
// Nothing is patched on this machine.
uintptr_t memlog::memlog_preserving_hook(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t,
                                         double) {
  __builtin_trap();
}
#endif
