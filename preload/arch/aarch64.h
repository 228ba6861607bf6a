// Everything that the tracer knows about AArch64.
#pragma once

#include <elf.h>
#include <sys/auxv.h>
#include <ucontext.h>

#include <csignal>
#include <cstdint>
#include <optional>

/// The stack pointer of the function that called the present one.
#if __has_builtin(__builtin_sponentry)
#define MEMLOG_CALLER_SP() __builtin_sponentry()
#elif !defined(__clang__)
#define MEMLOG_CALLER_SP() __builtin_dwarf_cfa()
#else
#error "on AArch64 the tracer needs GCC, or Clang 16 or later"
#endif

namespace memlog::arch {

inline constexpr uint32_t elf_machine = EM_AARCH64;
inline constexpr char vdso_clock_symbol[] = "__kernel_clock_gettime";
/// None: the generic timer may tick at only 24 MHz, too slowly to order a free and a reuse.
inline constexpr char ordering_clock_source[] = "";
inline constexpr unsigned largest_page_bytes = 65536;

/// A frame record can be anywhere in its frame.
struct CallerSp {
  explicit CallerSp(const void* sp) : value(reinterpret_cast<uintptr_t>(sp)) {}
  [[nodiscard]] uintptr_t above(const uintptr_t* /*frame_record*/) const { return value; }
  uintptr_t value;
};

// DWARF's register numbers.
inline constexpr unsigned fp_register = 29;
inline constexpr unsigned return_register = 30;
inline constexpr unsigned sp_register = 31;
inline constexpr unsigned register_count = 32;

struct Registers {
  uintptr_t values[register_count];
  uintptr_t pc;
};

/// The value of a register that is the same in every frame, or 0. VG, the number of 64-bit granules in an SVE
/// vector, gives the size of a frame that holds such vectors.
inline uint64_t constant_register(uint64_t number) {
  constexpr uint64_t vg_register = 46;
  if (number != vg_register || (getauxval(AT_HWCAP) & HWCAP_SVE) == 0) return 0;
  register uint64_t x0 asm("x0");
  asm volatile(".inst 0x04e0e3e0" : "=r"(x0));  // cntd x0, which not every assembler is set to accept.
  return x0;
}

inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
  register long x8 asm("x8") = number;
  register long x0 asm("x0") = a;
  register long x1 asm("x1") = b;
  register long x2 asm("x2") = c;
  register long x3 asm("x3") = d;
  register long x4 asm("x4") = e;
  register long x5 asm("x5") = f;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
  return x0;
}

// Never called, as there is no ordering clock source.
inline uint64_t ordering_clock() { return 0; }

/// `hint 7` is xpaclri, which does nothing on a CPU without pointer authentication.
inline uintptr_t without_signature(uintptr_t return_address) {
  register uintptr_t x30 asm("x30") = return_address;
  asm("hint 7" : "+r"(x30));
  return x30;
}

/// The callee-saved registers at a point in the function that this is inlined into.
[[gnu::always_inline]] inline void capture(Registers& registers) {
  asm volatile(
      "stp x19, x20, [%0, 152]\n stp x21, x22, [%0, 168]\n stp x23, x24, [%0, 184]\n"
      "stp x25, x26, [%0, 200]\n stp x27, x28, [%0, 216]\n stp x29, x30, [%0, 232]\n"
      "mov x16, sp\n adr x17, .\n stp x16, x17, [%0, 248]"
      :
      : "r"(&registers)
      : "x16", "x17", "memory");
}

inline void load_context(const ucontext_t& context, Registers& registers) {
  for (unsigned i = 0; i < sp_register; ++i) registers.values[i] = context.uc_mcontext.regs[i];
  registers.values[sp_register] = context.uc_mcontext.sp;
  registers.pc = context.uc_mcontext.pc;
}

/// Whether a frame record may be below the top of its frame.
inline constexpr bool record_is_anywhere = true;

/// The low `count` bits, as a signed number.
inline uintptr_t sign_extended(uint64_t bits, unsigned count) {
  return static_cast<uintptr_t>(static_cast<int64_t>(bits << (64 - count)) >> (64 - count));
}

/// Nothing unless the 8 bytes before `address` end in a call. Otherwise its target, or 0 if it is indirect.
inline std::optional<uintptr_t> callee_before(uintptr_t address) {
  if (address % 4 != 0) return std::nullopt;
  const uint32_t code = reinterpret_cast<const uint32_t*>(address)[-1];
  if (code >> 26 == 0x25) return address - 4 + 4 * sign_extended(code, 26);  // bl
  if ((code & 0xfeff'f000) == 0xd63f'0000) return 0;  // blr, and its forms that authenticate
  return std::nullopt;
}

inline constexpr size_t stub_bytes = 12;
/// The word that a PLT stub jumps through, or 0 if it is none: [bti c] adrp x16, page; ldr x17, [x16,
/// offset].
inline uintptr_t slot_of_stub(uintptr_t function) {
  const auto* code = reinterpret_cast<const uint32_t*>(function);
  if (*code == 0xd503'245f) ++code;
  if ((code[0] & 0x9f00'001f) != 0x9000'0010 || (code[1] & 0xffc0'03ff) != 0xf940'0211) return 0;
  const uintptr_t pages = sign_extended((code[0] >> 5 & 0x7'ffff) << 2 | (code[0] >> 29 & 3), 21);
  return (reinterpret_cast<uintptr_t>(code) / 4096 + pages) * 4096 + uintptr_t{code[1] >> 10 & 0xfff} * 8;
}

/// The kernel's signal trampoline has no usable unwind information, and is known by its two instructions:
/// `mov x8, #139; svc 0`. The interrupted context then lies on the stack, after a siginfo_t.
inline constexpr uint64_t signal_trampoline_code = 0xd400'0001'd280'1168;
inline constexpr unsigned signal_context_offset_bytes = sizeof(siginfo_t);

}  // namespace memlog::arch
