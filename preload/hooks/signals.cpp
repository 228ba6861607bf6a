// Lets the program see and set its own action for the signals that the tracer shares with it, and keeps
// CPU samples from a thread that waits for any signal.
#include <cerrno>
#include <csignal>

#include "hooks/next.h"
#include "recorder/cpu_samples.h"
#include "recorder/process.h"

namespace {

using memlog::next;
using memlog::os::is_shared_signal;

sighandler_t set_handler(int number, sighandler_t handler, unsigned flags) {
  struct sigaction action {};
  struct sigaction previous {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  memlog::os::set_program_action(number, &action, &previous, !memlog::is_vfork_child());
  return previous.sa_handler;
}

/// A sample is already pending when the wait starts, so passing over it doesn't lengthen the timeout.
int await_programs_signal(const sigset_t* signals, siginfo_t* info, const timespec* timeout) {
  const auto real = next().sigtimedwait;
  if (memlog::settings.cpu_hz == 0) return real(signals, info, timeout);
  for (siginfo_t received;;) {
    const int number = real(signals, &received, timeout);
    if (number > 0 && memlog::is_cpu_sample(received)) continue;
    if (number > 0 && info != nullptr) *info = received;
    return number;
  }
}

}  // namespace

extern "C" {

MEMLOG_EXPORT int sigaction(int number, const struct sigaction* action, struct sigaction* previous) noexcept {
  const auto real = next().sigaction;
  if (!is_shared_signal(number)) return real(number, action, previous);
  return memlog::os::set_program_action(number, action, previous, !memlog::is_vfork_child());
}

MEMLOG_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  const auto real = next().signal;
  return is_shared_signal(number) && handler != SIG_ERR ? set_handler(number, handler, SA_RESTART)
                                                        : real(number, handler);
}

/// What `signal` means to a program built as strict C.
MEMLOG_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  const auto real = next().__sysv_signal;
  if (!is_shared_signal(number) || handler == SIG_ERR) return real(number, handler);
  return set_handler(number, handler, SA_RESETHAND | SA_NODEFER);
}

MEMLOG_EXPORT int sigtimedwait(const sigset_t* signals, siginfo_t* info, const timespec* timeout) {
  return await_programs_signal(signals, info, timeout);
}

MEMLOG_EXPORT int sigwaitinfo(const sigset_t* signals, siginfo_t* info) {
  return await_programs_signal(signals, info, nullptr);
}

MEMLOG_EXPORT int sigwait(const sigset_t* signals, int* number) {
  const auto real = next().sigwait;
  if (memlog::settings.cpu_hz == 0) return real(signals, number);
  int received = 0;
  do {
    received = await_programs_signal(signals, nullptr, nullptr);
  } while (received < 0 && errno == EINTR);
  if (received < 0) return errno;
  *number = received;
  return 0;
}

}  // extern "C"
