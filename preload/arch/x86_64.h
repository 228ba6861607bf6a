// Everything that the tracer knows about x86-64.
#pragma once

#include <elf.h>
#include <ucontext.h>

#include <cstdint>
#include <cstring>
#include <optional>

#include "format/records.h"

/// The stack pointer of the function that called the present one.
#define MEMLOG_CALLER_SP() __builtin_dwarf_cfa()

namespace memlog::arch {

inline constexpr uint32_t elf_machine = EM_X86_64;
inline constexpr char vdso_clock_symbol[] = "__vdso_clock_gettime";
/// The kernel uses this clock source only while the counter agrees across cores.
inline constexpr char ordering_clock_source[] = "tsc\n";
inline constexpr unsigned largest_page_bytes = 4096;

/// The stack pointer of a function's caller. A frame record is at the top of its frame, so this holds
/// nothing.
struct CallerSp {
  explicit CallerSp(const void* /*sp*/) {}
  static uintptr_t above(const uintptr_t* frame_record) {
    return reinterpret_cast<uintptr_t>(frame_record + 2);
  }
};

// DWARF's register numbers.
inline constexpr unsigned fp_register = 6;
inline constexpr unsigned sp_register = 7;
inline constexpr unsigned return_register = 16;
inline constexpr unsigned register_count = 17;

struct Registers {
  uintptr_t values[register_count];
  uintptr_t pc;
};

/// The value of a register that is the same in every frame, or 0. There is none.
inline uint64_t constant_register(uint64_t /*number*/) { return 0; }

inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 asm("r10") = d;
  register long r8 asm("r8") = e;
  register long r9 asm("r9") = f;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

// Handing a block from one core to another takes far more than the 16 cycles that the shift drops.

/// Read after all earlier loads, and before any later store is seen by another core, since stores leave a
/// core only after retiring. A free needs the fence too: a bare rdtsc can run before the load that fetched
/// the block from the thread that allocated it.
inline uint64_t ordering_clock() {
  uint64_t low = 0;
  uint64_t high = 0;
  asm volatile("lfence\n rdtsc" : "=a"(low), "=d"(high) : : "memory");
  return (high << 32 | low) >> format::cpu_clock_shift;
}

inline uintptr_t without_signature(uintptr_t return_address) { return return_address; }

/// The callee-saved registers at a point in the function that this is inlined into.
[[gnu::always_inline]] inline void capture(Registers& registers) {
  asm volatile(
      "mov %%rbx, 24(%0)\n mov %%rbp, 48(%0)\n mov %%rsp, 56(%0)\n mov %%r12, 96(%0)\n"
      "mov %%r13, 104(%0)\n mov %%r14, 112(%0)\n mov %%r15, 120(%0)\n"
      "lea 0(%%rip), %%rax\n mov %%rax, 136(%0)"
      :
      : "D"(&registers)
      : "rax", "memory");
}

inline void load_context(const ucontext_t& context, Registers& registers) {
  static constexpr uint8_t slots[register_count] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                    REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                    REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  for (unsigned i = 0; i < register_count; ++i) {
    registers.values[i] = static_cast<uintptr_t>(context.uc_mcontext.gregs[slots[i]]);
  }
  registers.pc = registers.values[return_register];
}

/// Whether a frame record may be below the top of its frame.
inline constexpr bool record_is_anywhere = false;

inline uintptr_t relative_to(const uint8_t* instruction_end) {
  int32_t distance = 0;
  std::memcpy(&distance, instruction_end - sizeof distance, sizeof distance);
  return reinterpret_cast<uintptr_t>(instruction_end) + static_cast<uintptr_t>(distance);
}

/// Nothing unless the 8 bytes before `address` may end in a call. Otherwise its target, or 0 if it is
/// indirect.
inline std::optional<uintptr_t> callee_before(uintptr_t address) {
  const auto* end = reinterpret_cast<const uint8_t*>(address);
  if (end[-5] == 0xe8) return relative_to(end);
  for (int size = 2; size <= 7; ++size) {
    // FF /2, whose ModRM byte gives its size.
    const int mode = end[1 - size] >> 6;
    const int base = end[1 - size] & 7;
    if (end[-size] != 0xff || (end[1 - size] >> 3 & 7) != 2) continue;
    const bool has_index = mode != 3 && base == 4;
    const bool is_absolute = mode == 0 && (base == 5 || (has_index && size > 2 && (end[2 - size] & 7) == 5));
    if (size == 2 + (has_index ? 1 : 0) + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0)) return 0;
  }
  return std::nullopt;
}

inline constexpr size_t stub_bytes = 11;
/// The word that a PLT stub jumps through, or 0 if it is none: [endbr64] [bnd] jmp *word(%rip).
inline uintptr_t slot_of_stub(uintptr_t function) {
  const auto* code = reinterpret_cast<const uint8_t*>(function);
  if (std::memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0) code += 4;
  if (*code == 0xf2) ++code;
  return code[0] == 0xff && code[1] == 0x25 ? relative_to(code + 6) : 0;
}

/// The C library describes its signal trampoline in .eh_frame, so no code needs recognizing.
inline constexpr uint64_t signal_trampoline_code = 0;
inline constexpr unsigned signal_context_offset_bytes = 0;

}  // namespace memlog::arch
