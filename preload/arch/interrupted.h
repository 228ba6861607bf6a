// What a signal's context says of the system call that it interrupted, and how to make that call go on.
#pragma once

#include <ucontext.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <span>

namespace memlog::arch {

using Words = std::span<const uintptr_t>;

/// Sets the signal mask and makes a system call, given as its number and six arguments.
extern "C" [[gnu::visibility("hidden")]] long memlog_call_under_mask(const uint64_t* mask, const long* call);
/// The instruction after that call.
extern "C" [[gnu::visibility("hidden")]] const char memlog_call_under_mask_end[];

extern "C" [[gnu::visibility("hidden")]] void memlog_run_on_stack(void* argument, void (*function)(void*),
                                                                  void* top);

#if defined(__x86_64__)

inline constexpr uintptr_t red_zone_bytes = 128;
inline constexpr uintptr_t call_instruction_bytes = 2;
/// The result takes the place of the call's number.
inline constexpr bool keeps_first_argument = true;
inline constexpr bool has_descriptor_above_tls = true;
inline constexpr uintptr_t address_mask = UINTPTR_MAX;

inline uintptr_t pc_of(const ucontext_t& at) { return static_cast<uintptr_t>(at.uc_mcontext.gregs[REG_RIP]); }
inline uintptr_t sp_of(const ucontext_t& at) { return static_cast<uintptr_t>(at.uc_mcontext.gregs[REG_RSP]); }
inline long result_of(const ucontext_t& at) { return at.uc_mcontext.gregs[REG_RAX]; }
inline void set_result(ucontext_t& at, long result) { at.uc_mcontext.gregs[REG_RAX] = result; }

// `syscall` leaves its return address in rcx.
inline bool is_after_call(const ucontext_t& at) {
  return static_cast<uintptr_t>(at.uc_mcontext.gregs[REG_RCX]) == pc_of(at);
}
/// The number of a call that the kernel is about to repeat, or -1.
inline long repeated_call(const ucontext_t& at) {
  const auto end = static_cast<uintptr_t>(at.uc_mcontext.gregs[REG_RCX]);
  return end == pc_of(at) + call_instruction_bytes ? result_of(at) : -1;
}

inline std::array<long, 6> arguments_of(const ucontext_t& at) {
  const greg_t* r = at.uc_mcontext.gregs;
  return {r[REG_RDI], r[REG_RSI], r[REG_RDX], r[REG_R10], r[REG_R8], r[REG_R9]};
}

/// How much of the code before the return address finished_call reads.
inline constexpr uintptr_t call_code_bytes = 24;

/// The number, from the `mov $N, %eax` that comes before the call and before any loads of its other arguments
/// from the stack. -1 for any other code.
inline long finished_call(const ucontext_t& at) {
  const auto* code = reinterpret_cast<const uint8_t*>(pc_of(at) - call_instruction_bytes);
  if (code[0] != 0x0f || code[1] != 0x05) return -1;
  for (unsigned loads = 0; loads <= 3; ++loads) {
    if (code[-5] == 0xb8 && code[-2] == 0 && code[-1] == 0) return code[-4] | code[-3] << 8;
    if (code[-2] == 0x31 && code[-1] == 0xc0) return 0;
    if (code[-4] != 0x8b || (code[-3] & 0xc7) != 0x44 || code[-2] != 0x24) return -1;
    const bool has_prefix = code[-5] == 0x48 || code[-5] == 0x4c || code[-5] == 0x44;
    const bool loads_rax = code[-3] == 0x44 && (!has_prefix || code[-5] == 0x48);
    if (loads_rax) return -1;
    code -= has_prefix ? 5 : 4;
  }
  return -1;
}

inline void repeat_call(ucontext_t& at, long number, long /*first_argument*/) {
  at.uc_mcontext.gregs[REG_RAX] = number;
  at.uc_mcontext.gregs[REG_RIP] -= call_instruction_bytes;
}
inline void skip_call(ucontext_t& at) { at.uc_mcontext.gregs[REG_RIP] += call_instruction_bytes; }

/// If the call has just failed with EINTR, makes that final: is_after_call is then false. No code can count
/// on rcx after a call.
inline void settle_interruption(ucontext_t& at) {
  if (result_of(at) != -EINTR || !is_after_call(at) || pc_of(at) % 4096 < call_instruction_bytes) return;
  if (std::memcmp(reinterpret_cast<const void*>(pc_of(at) - call_instruction_bytes), "\x0f\x05", 2) == 0)
    at.uc_mcontext.gregs[REG_RCX] = 0;
}

inline Words general_registers(const ucontext_t& at) {
  return {reinterpret_cast<const uintptr_t*>(at.uc_mcontext.gregs), REG_RIP};
}

/// The kernel's note at the end of the legacy area gives the size of the whole XSAVE area.
inline Words vector_registers(const ucontext_t& at) {
  const auto* area = reinterpret_cast<const uintptr_t*>(at.uc_mcontext.fpregs);
  if (area == nullptr) return {};
  struct {
    uint32_t magic;
    uint32_t extended_bytes;
    uint64_t features;
    uint32_t size_bytes;
  } note;
  std::memcpy(&note, area + 464 / sizeof *area, sizeof note);
  return {area, (note.magic == 0x46505853 ? note.size_bytes : 512) / sizeof *area};
}

#elif defined(__aarch64__)

inline constexpr uintptr_t red_zone_bytes = 0;
inline constexpr uintptr_t call_instruction_bytes = 4;
/// The result takes its place.
inline constexpr bool keeps_first_argument = false;
inline constexpr bool has_descriptor_above_tls = false;
/// The processor ignores a pointer's top byte, where some programs keep a tag.
inline constexpr uintptr_t address_mask = UINTPTR_MAX >> 8;

inline uintptr_t pc_of(const ucontext_t& at) { return at.uc_mcontext.pc; }
inline uintptr_t sp_of(const ucontext_t& at) { return at.uc_mcontext.sp; }
inline long result_of(const ucontext_t& at) { return static_cast<long>(at.uc_mcontext.regs[0]); }
inline void set_result(ucontext_t& at, long result) {
  at.uc_mcontext.regs[0] = static_cast<uint64_t>(result);
}

inline bool is_call_at(uintptr_t pc) {
  return *reinterpret_cast<const uint32_t*>(pc) == 0xd400'0001;
}  // svc 0

inline bool is_after_call(const ucontext_t& at) {
  // At a page's start, the code before may not be mapped.
  return pc_of(at) % 4096 != 0 && is_call_at(pc_of(at) - call_instruction_bytes);
}
inline long repeated_call(const ucontext_t& at) {
  return is_call_at(pc_of(at)) ? static_cast<long>(at.uc_mcontext.regs[8]) : -1;
}

inline std::array<long, 6> arguments_of(const ucontext_t& at) {
  std::array<long, 6> arguments{};
  std::memcpy(arguments.data(), at.uc_mcontext.regs, sizeof arguments);
  return arguments;
}

inline constexpr uintptr_t call_code_bytes = 8;
inline long finished_call(const ucontext_t& at) { return static_cast<long>(at.uc_mcontext.regs[8]); }

inline void repeat_call(ucontext_t& at, long /*number*/, long first_argument) {
  set_result(at, first_argument);
  at.uc_mcontext.pc -= call_instruction_bytes;
}
inline void skip_call(ucontext_t& at) { at.uc_mcontext.pc += call_instruction_bytes; }
/// A call leaves no register free to say so.
inline void settle_interruption(ucontext_t& /*at*/) {}

inline Words general_registers(const ucontext_t& at) {
  return {reinterpret_cast<const uintptr_t*>(at.uc_mcontext.regs), 32};  // The last is sp.
}

/// The first record of the context's extensions always has them, after a header of 16 bytes.
inline Words vector_registers(const ucontext_t& at) {
  return {reinterpret_cast<const uintptr_t*>(at.uc_mcontext.__reserved + 16), 64};
}

#endif

}  // namespace memlog::arch
