#include "arch/interrupted.h"

#define MEMLOG_BEGIN(name)                                                                                  \
  ".pushsection .text\n .p2align 4\n .globl " name "\n .hidden " name "\n .type " name ", %function\n" name \
  ":\n .cfi_startproc\n"
#define MEMLOG_END(name) ".cfi_endproc\n .size " name ", . - " name "\n .popsection\n"
#define MEMLOG_LABEL(name) ".globl " name "\n .hidden " name "\n" name ":\n"

// clang-format off
#if defined(__x86_64__)
asm(MEMLOG_BEGIN("memlog_call_under_mask")
    "mov %rsi, %r9\n mov %rdi, %rsi\n mov $2, %edi\n xor %edx, %edx\n mov $8, %r10d\n"
    "mov $14, %eax\n syscall\n"  // rt_sigprocmask(SIG_SETMASK)
    "mov (%r9), %rax\n mov 8(%r9), %rdi\n mov 16(%r9), %rsi\n mov 24(%r9), %rdx\n mov 32(%r9), %r10\n"
    "mov 40(%r9), %r8\n mov 48(%r9), %r9\n syscall\n"
    MEMLOG_LABEL("memlog_call_under_mask_end")
    "ret\n"
    MEMLOG_END("memlog_call_under_mask")

    MEMLOG_BEGIN("memlog_run_on_stack")
    "push %rbp\n .cfi_def_cfa_offset 16\n .cfi_offset 6, -16\n mov %rsp, %rbp\n .cfi_def_cfa_register 6\n"
    "mov %rdx, %rsp\n call *%rsi\n"
    "leave\n .cfi_def_cfa 7, 8\n ret\n"
    MEMLOG_END("memlog_run_on_stack"));
#elif defined(__aarch64__)
asm(MEMLOG_BEGIN("memlog_call_under_mask")
    "mov x9, x1\n mov x1, x0\n mov x0, 2\n mov x2, 0\n mov x3, 8\n"
    "mov x8, 135\n svc 0\n"  // rt_sigprocmask(SIG_SETMASK)
    "ldp x8, x0, [x9]\n ldp x1, x2, [x9, 16]\n ldp x3, x4, [x9, 32]\n ldr x5, [x9, 48]\n svc 0\n"
    MEMLOG_LABEL("memlog_call_under_mask_end")
    "ret\n"
    MEMLOG_END("memlog_call_under_mask")

    MEMLOG_BEGIN("memlog_run_on_stack")
    "stp x29, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n .cfi_offset 29, -16\n .cfi_offset 30, -8\n"
    "mov x29, sp\n .cfi_def_cfa_register 29\n mov sp, x2\n blr x1\n mov sp, x29\n"
    "ldp x29, x30, [sp], 16\n .cfi_def_cfa 31, 0\n .cfi_restore 29\n .cfi_restore 30\n ret\n"
    MEMLOG_END("memlog_run_on_stack"));
#endif
// clang-format on
