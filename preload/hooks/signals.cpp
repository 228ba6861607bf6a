// Lets the program see and set its own action for the signals that the tracer shares with it, and keeps
// CPU samples from a thread that waits for any signal.
#include <sys/syscall.h>

#include <cerrno>
#include <csignal>

#include "hooks/next.h"
#include "os/bus_mask.h"
#include "recorder/cpu_samples.h"
#include "recorder/process.h"
#include "snapshot/resume.h"

namespace {

using memlog::next;
using memlog::os::is_shared_signal;

/// For the C library's functions that set an action without calling the exported sigaction.
sighandler_t adopting(int number, sighandler_t previous) {
  if (previous == SIG_ERR ||
      (!is_shared_signal(number) && !(memlog::os::fronts_all_handlers && memlog::is_tracing())))
    return previous;
  return memlog::os::adopt_program_action(number, previous, !memlog::is_vfork_child());
}

/// A sample is already pending when the wait starts, so passing over it doesn't lengthen the timeout.
int await_programs_signal(const sigset_t* signals, siginfo_t* info, const timespec* timeout) {
  const auto real = next().sigtimedwait;
  const memlog::snapshot::NotedWait noted(SYS_rt_sigtimedwait, reinterpret_cast<long>(signals),
                                          timeout != nullptr);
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
  if (!is_shared_signal(number) && !(memlog::os::must_front(action) && memlog::is_tracing()))
    return real(number, action, previous);
  return memlog::os::set_program_action(number, action, previous, !memlog::is_vfork_child());
}

MEMLOG_EXPORT [[gnu::alias("sigaction")]] int __sigaction(int, const struct sigaction*,
                                                          struct sigaction*) noexcept;

MEMLOG_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  return adopting(number, next().signal(number, handler));
}

MEMLOG_EXPORT [[gnu::alias("signal")]] sighandler_t bsd_signal(int, sighandler_t) noexcept;
MEMLOG_EXPORT [[gnu::alias("signal")]] sighandler_t ssignal(int, sighandler_t) noexcept;

/// What `signal` means to a program built as strict C.
MEMLOG_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return adopting(number, next().__sysv_signal(number, handler));
}

MEMLOG_EXPORT [[gnu::alias("__sysv_signal")]] sighandler_t sysv_signal(int, sighandler_t) noexcept;

/// It changes the mask too.
MEMLOG_EXPORT sighandler_t sigset(int number, sighandler_t handler) noexcept {
  const auto real = next().sigset;
  memlog::os::restore_bus_block();
  memlog::os::uncheck_bus();
  return adopting(number, real(number, handler));
}

MEMLOG_EXPORT int sigignore(int number) noexcept {
  const int result = next().sigignore(number);
  if (result == 0) adopting(number, SIG_DFL);
  return result;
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
