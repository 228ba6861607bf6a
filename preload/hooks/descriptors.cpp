// Daemons close or reuse every descriptor, often just before they lose the right to open the log again, and a
// shell asks whether a number is open before it redirects it. To these calls the tracer's descriptors are
// not.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>

#include "hooks/next.h"
#include "log/log_file.h"
#include "os/system_call.h"
#include "recorder/threads.h"

namespace {

using memlog::next;
using memlog::os::HiddenDescriptor;

HiddenDescriptor& log_descriptor() { return memlog::log::file.hidden_descriptor(); }

bool is_counter(int descriptor) { return memlog::this_thread.own.instructions.has(descriptor); }

/// -1 for one of the tracer's, which makes the real call fail as for one that is not open.
int unless_hidden(int descriptor) {
  return log_descriptor().is(descriptor) || is_counter(descriptor) ? -1 : descriptor;
}

void vacate(int descriptor) {
  if (unless_hidden(descriptor) == descriptor) return;
  const memlog::os::SignalsBlocked blocked;
  const bool remember = !memlog::is_vfork_child();
  log_descriptor().vacate(descriptor, remember);
  if (remember && is_counter(descriptor)) memlog::this_thread.own.instructions.vacate();
}

}  // namespace

extern "C" {

MEMLOG_EXPORT int close(int descriptor) { return next().close(unless_hidden(descriptor)); }

MEMLOG_EXPORT int close_range(unsigned first, unsigned last, int flags) noexcept {
  const auto real = next().close_range;
  const int hidden = log_descriptor().get();
  const auto number = static_cast<unsigned>(hidden);
  if (hidden < 0 || number < first || number > last) return real(first, last, flags);
  if (number > first && real(first, number - 1, flags) != 0) return -1;
  return number == last ? 0 : real(number + 1, last, flags);
}

MEMLOG_EXPORT void closefrom(int first) noexcept {
  const auto real = next().closefrom;
  const int saved_errno = errno;
  first = std::max(first, 0);
  const int last = log_descriptor().get();
  if (first <= last && close_range(static_cast<unsigned>(first), static_cast<unsigned>(last), 0) == 0)
    first = last + 1;
  errno = saved_errno;
  real(first);
}

MEMLOG_EXPORT int dup2(int from, int to) noexcept {
  const auto real = next().dup2;
  vacate(to);
  return real(unless_hidden(from), to);
}

MEMLOG_EXPORT int dup3(int from, int to, int flags) noexcept {
  const auto real = next().dup3;
  vacate(to);
  return real(unless_hidden(from), to, flags);
}

MEMLOG_EXPORT int dup(int from) noexcept { return next().dup(unless_hidden(from)); }

MEMLOG_EXPORT int fcntl(int descriptor, int command, ...) {
  va_list rest;
  va_start(rest, command);
  const auto argument = va_arg(rest, intptr_t);
  va_end(rest);
  const auto real = next().fcntl;
  if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) vacate(static_cast<int>(argument));
  return real(unless_hidden(descriptor), command, argument);
}

MEMLOG_EXPORT [[gnu::alias("fcntl")]] int fcntl64(int, int, ...);

}  // extern "C"
