// Lets the program see and set its own action for the signals that the tracer shares with it.
#include <csignal>

#include "hooks/next.h"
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

}  // extern "C"
