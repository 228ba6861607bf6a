#include "launcher/attach/x86_64.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif
#include <linux/futex.h>

#include <algorithm>
#include <cstring>
#include <initializer_list>

namespace memlog::launcher::x86_64 {
namespace {

constexpr int64_t restart_call = 219;
constexpr uint64_t user_code_segment = 0x33;

/// The kernel's ucontext.
struct Context {
  uint64_t flags = 7;  // It has XSAVE's state and a stack segment.
  uint64_t link = 0;
  // The kernel finds these flags invalid, and so leaves the thread's alternate stack as it is.
  uint64_t alternate_stack[3] = {0, 4, 0};
  uint64_t registers[18];
  uint64_t segments;
  uint64_t fault[4] = {};
  uint64_t vector_state;
  uint64_t reserved[8] = {};
  uint64_t blocked_signals;
};

template <class Value>
void put(std::string& bytes, size_t offset, Value value) {
  std::memcpy(&bytes[offset], &value, sizeof value);
}

/// Where one of XSAVE's components ends.
uint32_t end_of_component([[maybe_unused]] unsigned component) {
  unsigned size_bytes = 0;
  unsigned offset = 0;
#ifdef __x86_64__
  unsigned unused[2];
  __cpuid_count(0xd, component, size_bytes, offset, unused[0], unused[1]);
#endif
  return offset + size_bytes;
}

/// ptrace gives room for every component that the CPU has, but sigreturn takes only what the thread may use.
void describe_for_sigreturn(std::string& state) {
  constexpr size_t description_offset = 464;
  constexpr size_t header_offset = 512;
  uint32_t size_bytes = header_offset + 64;
  if (state.size() < size_bytes) return put(state, description_offset, uint32_t{0});
  uint64_t components = 0;
  std::memcpy(&components, &state[header_offset], sizeof components);
  for (unsigned component = 2; component < 64; ++component) {
    if ((components >> component & 1) != 0) size_bytes = std::max(size_bytes, end_of_component(component));
  }
  state.resize(size_bytes + 4);
  put(state, description_offset, uint32_t{0x4650'5853});
  put(state, description_offset + 4, size_bytes + 4);
  put(state, description_offset + 8, components | 3);
  put(state, description_offset + 16, size_bytes);
  put(state, size_bytes, uint32_t{0x4650'5845});
}

/// sigreturn restarts nothing, and drops what the kernel had saved of a sleep. So the first call is made
/// again.
void step_back(Registers& registers, std::string_view call_before) {
  constexpr char move_to_eax = '\xb8';
  uint32_t number = 0;
  std::memcpy(&number, &call_before[1], sizeof number);
  const bool is_named = registers.system_call == restart_call && call_before[0] == move_to_eax;
  registers.rax = is_named ? number : static_cast<uint64_t>(registers.system_call);
  registers.rip -= 2;
}

}  // namespace

bool Registers::is_asleep() const {
  return system_call >= 0 && result() <= restart_if_asked && result() >= restart_from_saved_state;
}

bool waits_for_work(const Registers& registers) {
  // The C library waits for a lock with the plain operation, and for a condition or a thread with this one.
  if (registers.system_call == futex_call)
    return (static_cast<int>(registers.rsi) & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
  const std::initializer_list<int64_t> waits{
      0,   19,  45,          47,  299,  // read, readv, recvfrom, recvmsg, recvmmsg
      7,   23,  270,         271,       // poll, select, pselect6, ppoll
      232, 281, 441,         208, 426,  // epoll_wait, epoll_pwait, epoll_pwait2, io_getevents, io_uring_enter
      34,  35,  230,         128, 130,  // pause, nanosleep, clock_nanosleep, rt_sigtimedwait, rt_sigsuspend
      43,  288, 61,          247, 65,  220,  // accept, accept4, wait4, waitid, semop, semtimedop
      70,  243, restart_call};               // msgrcv, mq_timedreceive
  return std::ranges::count(waits, registers.system_call) != 0;
}

std::string_view calling_code() {
  static constexpr char code[] =
      "\x41\xff\xd4"          // call *%r12
      "\x48\x89\xc3"          // mov %rax, %rbx
      "\x8b\x28"              // mov (%rax), %ebp
      "\x4c\x89\xf7"          // mov %r14, %rdi
      "\x4c\x89\xfe"          // mov %r15, %rsi
      "\x41\xff\xd5"          // call *%r13
      "\x89\x2b"              // mov %ebp, (%rbx)
      "\x48\x89\xc7\x90"      // mov %rax, %rdi
      "\xb8\x27\x00\x00\x00"  // mov $getpid, %eax
      "\x0f\x05"              // syscall
      "\xb8\x0f\x00\x00\x00"  // mov $rt_sigreturn, %eax
      "\x0f\x05";             // syscall
  static_assert(sizeof code - 1 == end_of_call_offset + 7);
  return {code, sizeof code - 1};
}

SignalFrame signal_frame(uintptr_t top, Registers registers, std::string vector_state,
                         uint64_t blocked_signals, std::string_view call_before) {
  if (registers.is_asleep()) step_back(registers, call_before);
  describe_for_sigreturn(vector_state);
  const uintptr_t state_address = (top - vector_state.size()) / 64 * 64;
  const Registers& r = registers;
  const Context context{.registers = {r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rdi, r.rsi,
                                      r.rbp, r.rbx, r.rdx, r.rax, r.rcx, r.rsp, r.rip, r.flags},
                        .segments = r.cs | r.ss << 48,
                        .vector_state = state_address,
                        .blocked_signals = blocked_signals};
  static_assert(sizeof context % 16 == 0, "a call needs the stack aligned");
  return {state_address - sizeof context,
          std::string(reinterpret_cast<const char*>(&context), sizeof context) + vector_state};
}

bool is_saved_position(std::span<const uint64_t, 3> words) {
  constexpr uint64_t flags_always_set = 0x202;
  return (words[1] & flags_always_set) == flags_always_set && words[1] >> 32 == 0 &&
         (words[2] & 0xffff'ffff'ffff) == user_code_segment;
}

}  // namespace memlog::launcher::x86_64
