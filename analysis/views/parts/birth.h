// When a block was allocated, in the four bytes that the leaks view can spare for it.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "memlog/analysis/query.h"

namespace memlog::birth {

// The low bit says whether the window was open. Above it are milliseconds for 12 days, and then seconds.
inline constexpr uint32_t before_since = 0;  ///< See Query::since.
inline constexpr uint32_t after_window = UINT32_MAX;
inline constexpr int64_t fine_ms = int64_t{1} << 30;

constexpr uint32_t encode(Duration time, bool in_window) {
  const int64_t ms = std::chrono::floor<std::chrono::milliseconds>(time).count();
  const int64_t ticks = ms < fine_ms ? ms : fine_ms + std::min((ms - fine_ms) / 1000, fine_ms - 3);
  return static_cast<uint32_t>(2 * (ticks + 1) + (in_window ? 1 : 0));
}

constexpr Duration time_of(uint32_t birth) {
  const int64_t ticks = std::max(birth / 2, 1U) - 1;
  return std::chrono::milliseconds(ticks < fine_ms ? ticks : fine_ms + (ticks - fine_ms) * 1000);
}

constexpr bool is_in_window(uint32_t birth) { return birth % 2 == 1; }

}  // namespace memlog::birth
