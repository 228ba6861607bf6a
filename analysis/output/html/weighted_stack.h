// A stack with the figures that the page can weigh it by.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <tuple>

#include "memlog/analysis/report.h"

namespace memlog::html {

/// For memory, see weighing.h. For CPU time there is one: samples.
using Weights = std::array<uint64_t, 4>;
inline constexpr size_t weight_count = std::tuple_size_v<Weights>;

struct WeightedStack {
  uint32_t row = 0;
  std::span<const uint32_t> frames;  ///< Indexes into Report::frames, innermost first.
  Weights weights{};
  bool folded = false;
  const StackUsage* charted = nullptr;  ///< If it has timelines.
};

inline void add_to(Weights& sum, const Weights& more) {
  for (size_t i = 0; i < weight_count; ++i) sum[i] += more[i];
}

}  // namespace memlog::html
