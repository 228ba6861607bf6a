#include "log/time_zero.h"

#include <cstdlib>

#include "os/clock.h"
#include "os/namespaces.h"

namespace memlog::log {

void set_time_zero(format::FileHeader& run) {
  const auto offset_ns = static_cast<uint64_t>(os::clock_offset_ns().value_or(0));
  run.start_realtime_ns = os::now_ns(CLOCK_REALTIME);
  run.start_monotonic_ns = os::now_ns() - offset_ns;
}

// No namespace moves the real-time clock, so where the two agree on the run's age there is nothing to look
// up. But it can be set, so it is trusted over the other only as a last resort.
uint64_t time_zero_ns(const format::FileHeader& run) {
  constexpr int64_t tolerance_ns = 100'000;
  const auto real_age_ns = static_cast<int64_t>(os::now_ns(CLOCK_REALTIME) - run.start_realtime_ns);
  const uint64_t now_ns = os::now_ns();
  const auto age_ns = static_cast<int64_t>(now_ns - run.start_monotonic_ns);
  if (age_ns >= 0 && std::abs(age_ns - real_age_ns) < tolerance_ns) return run.start_monotonic_ns;
  const std::optional<int64_t> offset_ns = os::clock_offset_ns();
  if (offset_ns && age_ns >= *offset_ns) return run.start_monotonic_ns + static_cast<uint64_t>(*offset_ns);
  return now_ns - static_cast<uint64_t>(real_age_ns > 0 ? real_age_ns : 0);
}

}  // namespace memlog::log
