// Daemons close or reuse every descriptor, often just before they lose the right to open the log again.
// To these calls the tracer's descriptors look as if they were not open.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "hooks/next.h"
#include "log/log_file.h"
#include "recorder/process.h"
#include "recorder/rss.h"

namespace {

using memlog::next;
using memlog::os::HiddenDescriptor;

HiddenDescriptor& log_descriptor() { return memlog::log::file.hidden_descriptor(); }

bool is_hidden(int descriptor) { return log_descriptor().is(descriptor) || memlog::rss_file.is(descriptor); }

void vacate(int descriptor) {
  if (!is_hidden(descriptor)) return;
  const bool remember = !memlog::is_vfork_child();
  log_descriptor().vacate(descriptor, remember);
  memlog::rss_file.vacate(descriptor, remember);
}

/// The hidden descriptors in rising order, with -1 for any that is gone.
std::pair<int, int> hidden_numbers() {
  const int a = log_descriptor().get();
  const int b = memlog::rss_file.get();
  return {std::min(a, b), std::max(a, b)};
}

}  // namespace

extern "C" {

MEMLOG_EXPORT int close(int descriptor) { return next().close(is_hidden(descriptor) ? -1 : descriptor); }

MEMLOG_EXPORT int close_range(unsigned first, unsigned last, int flags) noexcept {
  const auto real = next().close_range;
  const auto [low, high] = hidden_numbers();
  for (const int hidden : {low, high}) {
    const auto number = static_cast<unsigned>(hidden);
    if (hidden < 0 || number < first || number > last) continue;
    if (number > first && real(first, number - 1, flags) != 0) return -1;
    if (number == last) return 0;
    first = number + 1;
  }
  return real(first, last, flags);
}

MEMLOG_EXPORT void closefrom(int first) noexcept {
  const auto real = next().closefrom;
  const int saved_errno = errno;
  first = std::max(first, 0);
  const int last = hidden_numbers().second;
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
