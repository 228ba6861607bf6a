// System calls made directly. Unlike the C library's wrappers they leave errno alone, are no cancellation
// points, and can't be interposed by the program. A failure is a negative errno.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "arch/arch.h"
#include "os/bus_mask.h"

namespace memlog::os {

template <class Value>
long as_argument(Value value) {
  if constexpr (std::is_pointer_v<Value> || std::is_null_pointer_v<Value>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

/// Makes the calls once the program has a seccomp filter: see call_filters.h. Installing one orders it.
inline constinit std::atomic<long (*)(long, long, long, long, long, long, long)> guarded_call{nullptr};

template <class A = int, class B = int, class C = int, class D = int, class E = int, class F = int>
long call(long number, A a = 0, B b = 0, C c = 0, D d = 0, E e = 0, F f = 0) {
  if (const auto guarded = guarded_call.load(std::memory_order_relaxed); guarded != nullptr) [[unlikely]]
    return guarded(number, as_argument(a), as_argument(b), as_argument(c), as_argument(d), as_argument(e),
                   as_argument(f));
  return arch::system_call(number, as_argument(a), as_argument(b), as_argument(c), as_argument(d),
                           as_argument(e), as_argument(f));
}

inline uint32_t process_id() { return static_cast<uint32_t>(call(SYS_getpid)); }
inline uint32_t thread_id() { return static_cast<uint32_t>(call(SYS_gettid)); }

/// Never waits for a FIFO, and never takes a terminal.
inline int open(const char* path, int flags, int mode = 0) {
  return static_cast<int>(call(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, mode));
}
inline void close(int descriptor) { call(SYS_close, descriptor); }
inline bool stat(const char* path, struct stat& status) {
  return call(SYS_newfstatat, AT_FDCWD, path, &status, 0) == 0;
}
inline bool stat(int descriptor, struct stat& status) { return call(SYS_fstat, descriptor, &status) == 0; }

/// The start of a small file, or nothing.
template <size_t Size>
std::string_view read_start(int descriptor, char (&buffer)[Size]) {
  const long size = call(SYS_pread64, descriptor, buffer, Size, 0);
  return {buffer, size > 0 ? static_cast<size_t>(size) : 0};
}

/// Keeps signal handlers out of a step that they must not see half done.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    // The kernel kills a process that has blocked one of these when it strikes: a truncated log, an overflow
    // of the stack, or a system call that a sandbox traps.
    const uint64_t blocked = ~(mask_of(SIGBUS) | mask_of(SIGSEGV) | mask_of(SIGSYS));
    is_blocking_ = call(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &saved_, sizeof saved_) == 0;
  }
  ~SignalsBlocked() {
    if (!is_blocking_) return;
    if ((saved_ & mask_of(SIGBUS)) != 0) uncheck_bus();
    // Unguarded: a filter that another thread has installed meanwhile must not leave this one deaf.
    arch::system_call(SYS_rt_sigprocmask, SIG_SETMASK, as_argument(&saved_), 0, sizeof saved_, 0, 0);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  uint64_t saved_ = 0;
  bool is_blocking_;
};

/// The same by path. Nothing under /proc is kept open, which would keep every process from unmounting it, and
/// no signal handler finds the descriptor's number taken.
template <size_t Size>
std::string_view read_start(const char* path, char (&buffer)[Size]) {
  const SignalsBlocked blocked;
  const int descriptor = open(path, O_RDONLY);
  if (descriptor < 0) return {};
  const std::string_view start = read_start(descriptor, buffer);
  close(descriptor);
  return start;
}

}  // namespace memlog::os
