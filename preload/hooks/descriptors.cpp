// Daemons close or reuse every descriptor, often just before they lose the right to open the log again.
// To these calls the tracer's descriptors look as if they were not open.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "hooks/next.h"
#include "log/log_file.h"
#include "recorder/process.h"

namespace {

using memlog::next;
using memlog::os::HiddenDescriptor;

HiddenDescriptor& log_descriptor() { return memlog::log::file.hidden_descriptor(); }

void vacate(int descriptor) {
  if (log_descriptor().is(descriptor)) log_descriptor().vacate(descriptor, !memlog::is_vfork_child());
}

}  // namespace

extern "C" {

MEMLOG_EXPORT int close(int descriptor) {
  return next().close(log_descriptor().is(descriptor) ? -1 : descriptor);
}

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
  return real(from, to);
}

MEMLOG_EXPORT int dup3(int from, int to, int flags) noexcept {
  const auto real = next().dup3;
  vacate(to);
  return real(from, to, flags);
}

}  // extern "C"
