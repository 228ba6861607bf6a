// Hooks for functions such as sigsetjmp and vfork, which must find their caller's stack and registers
// untouched.
#pragma once

/// Defines the exported function `name`. It calls the extern "C" function `prepare` with its first two
/// arguments, and jumps with those arguments to the address that this returns.
#define MEMLOG_FORWARD(name, prepare)                                                                  \
  asm(".pushsection .text\n .p2align 4\n .globl " #name "\n .type " #name ", %function\n" #name        \
      ":\n"                                                                                            \
      ".cfi_startproc\n" MEMLOG_FORWARDING_CODE(#prepare) ".cfi_endproc\n .size " #name ", . - " #name \
                                                          "\n .popsection");

// clang-format off
#if defined(__x86_64__)
#define MEMLOG_FORWARDING_CODE(prepare)                   \
  "endbr64\n"                                             \
  "sub $24, %rsp\n .cfi_adjust_cfa_offset 24\n"           \
  "mov %rdi, (%rsp)\n mov %rsi, 8(%rsp)\n"                \
  "call " prepare "\n"                                    \
  "mov (%rsp), %rdi\n mov 8(%rsp), %rsi\n"                \
  "add $24, %rsp\n .cfi_adjust_cfa_offset -24\n"          \
  "jmp *%rax\n"
#elif defined(__aarch64__)
// `hint 34` is `bti c`.
#define MEMLOG_FORWARDING_CODE(prepare)                   \
  "hint 34\n"                                             \
  "stp x29, x30, [sp, -32]!\n .cfi_def_cfa_offset 32\n"   \
  ".cfi_offset 29, -32\n .cfi_offset 30, -24\n"           \
  "stp x0, x1, [sp, 16]\n"                                \
  "bl " prepare "\n"                                      \
  "mov x16, x0\n"                                         \
  "ldp x0, x1, [sp, 16]\n"                                \
  "ldp x29, x30, [sp], 32\n .cfi_def_cfa_offset 0\n"      \
  ".cfi_restore 29\n .cfi_restore 30\n"                   \
  "br x16\n"
#endif
// clang-format on
