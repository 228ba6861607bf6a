// What attaching knows of Linux on x86-64, the one machine on which it is offered. The numbers are spelled
// out so that the launcher compiles on the others.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace memlog::launcher::x86_64 {

#ifdef __x86_64__
inline constexpr bool is_this_machine = true;
#else
inline constexpr bool is_this_machine = false;
#endif

inline constexpr uintptr_t page_bytes = 4096;

/// As ptrace has them.
struct Registers {
  uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
  int64_t system_call;  ///< Negative unless the thread entered the kernel by one.
  uint64_t rip, cs, flags, rsp, ss, thread_pointer, gs_base, ds, es, fs, gs;

  [[nodiscard]] int64_t result() const { return static_cast<int64_t>(rax); }
  /// Whether it was waiting in a system call, which it will make again.
  [[nodiscard]] bool is_asleep() const;
};

// Results with which the kernel has a call made again.
inline constexpr int64_t restart_if_asked = -512;
inline constexpr int64_t restart_unless_handled = -514;
inline constexpr int64_t restart_from_saved_state = -516;

enum SystemCall : int64_t { close_call = 3, futex_call = 202, openat_call = 257, memfd_create_call = 319 };

/// Whether a thread that is asleep in this call is waiting for work, and so is in no allocator and no loader.
bool waits_for_work(const Registers& registers);

/// Code that calls r13 with r14 and r15, and keeps errno, whose address r12 returns. It then makes a system
/// call that does nothing, with the result in rdi, and returns through the signal frame that the stack points
/// to.
std::string_view calling_code();
/// Where in that code the thread is during that system call.
inline constexpr uintptr_t end_of_call_offset = 30;

struct SignalFrame {
  uintptr_t address;
  std::string bytes;
};

/// A frame that ends below `top`, from which sigreturn puts a thread back as it is now. `vector_state` is in
/// XSAVE's form. `call_before` is the code before the thread's position, for a call that is being restarted.
SignalFrame signal_frame(uintptr_t top, Registers registers, std::string vector_state,
                         uint64_t blocked_signals, std::string_view call_before);

/// Whether `words` begin with the instruction pointer that a signal's frame has saved.
bool is_saved_position(std::span<const uint64_t, 3> words);

}  // namespace memlog::launcher::x86_64
