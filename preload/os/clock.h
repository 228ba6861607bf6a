// The kernel's clocks, read through the vDSO itself: that is faster than the C library's wrapper, and
// libraries that fake the time, and allocate while they do, never see it.
#pragma once

#include <cstdint>
#include <ctime>

namespace memlog::os {

extern int (*read_clock)(clockid_t, timespec*);

void find_vdso_clock();

inline uint64_t to_ns(const timespec& time) {
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

inline uint64_t now_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time;
  read_clock(clock, &time);
  return to_ns(time);
}

/// Tells one thread whether the cheapest clock that can tell the run's intervals apart has moved.
///
/// Even the vDSO's coarse clock would be a third of an event's cost. Its value lies in a page that the kernel
/// shares, so this compares those two words with the last real reading. They are only ever a reason to skip
/// a reading that would be the same: where they can't be found, or stop changing with it, they never match.
class TickWatch {
 public:
  /// Called once, as the process starts.
  static void choose_clock(uint64_t interval_ns);

  [[nodiscard]] bool is_same_tick() const {
    const volatile timespec& now = *kernels_;
    if (now.tv_nsec != seen_.tv_nsec) [[unlikely]]
      return false;
    return now.tv_sec == seen_.tv_sec;
  }

  uint64_t read_ns() {
    read_clock(clock_, &seen_);
    return to_ns(seen_);
  }

 private:
  static constexpr timespec never{-1, -1};
  static inline clockid_t clock_ = CLOCK_MONOTONIC;
  static inline const volatile timespec* kernels_ = &never;

  timespec seen_{0, -1};
};

/// Whether the CPU's counter can order events across cores.
bool cpu_clock_is_shared();

}  // namespace memlog::os
