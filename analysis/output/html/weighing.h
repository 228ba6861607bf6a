// Which four figures of a view's stacks the page gets, by the names that page/data.js gives them.
#pragma once

#include <array>
#include <string_view>

#include "memlog/analysis/report.h"
#include "output/html/weighted_stack.h"

namespace memlog::html {

struct Weighing {
  std::array<std::string_view, weight_count> names;
  Weights (*of)(const Usage& usage);
};

inline constexpr Weighing event_weighing{
    {"bytes_at_peak", "live_bytes", "allocated_bytes", "blocks"}, [](const Usage& usage) {
      return Weights{usage.bytes_at_peak, usage.live_bytes, usage.allocated_bytes, usage.allocations};
    }};

/// In a window, the leaks view has blocks from before it too, which are not among its allocations.
inline constexpr Weighing leak_weighing{
    {"unreachable_bytes", "live_bytes", "unreachable_blocks", "blocks"}, [](const Usage& usage) {
      return Weights{usage.unreachable.bytes, usage.live_bytes, usage.unreachable.blocks, usage.live_blocks};
    }};

inline constexpr Weighing resident_weighing{
    {"pinned_bytes", "resident_bytes", "untouched_bytes", "blocks"}, [](const Usage& usage) {
      const ResidentUsage& bytes = usage.resident;
      return Weights{bytes.pinned_bytes, bytes.resident_bytes, bytes.untouched_bytes, usage.live_blocks};
    }};

inline constexpr Weighing churn_weighing{{"short_lived", "growth_steps", "copied_bytes", "blocks"},
                                         [](const Usage& usage) {
                                           return Weights{usage.churn.short_lived, usage.churn.growth_steps,
                                                          usage.churn.copied_bytes, usage.allocations};
                                         }};

}  // namespace memlog::html
