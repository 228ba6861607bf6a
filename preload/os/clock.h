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

/// The cheapest monotonic clock that can tell intervals of this length apart.
clockid_t cheapest_clock_for(uint64_t interval_ns);

/// Whether the CPU's counter can order events across cores.
bool cpu_clock_is_shared();

}  // namespace memlog::os
