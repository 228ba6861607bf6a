// A stack with the figures that the page can weigh it by.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <tuple>

namespace memlog::html {

/// For memory: bytes at the peak, bytes never freed, bytes allocated, allocations. For CPU time: samples.
using Weights = std::array<uint64_t, 4>;
inline constexpr size_t weight_count = std::tuple_size_v<Weights>;

struct WeightedStack {
  uint32_t row = 0;
  std::span<const uint32_t> frames;  ///< Indexes into Report::frames, innermost first.
  Weights weights{};
  bool folded = false;
};

inline void add_to(Weights& sum, const Weights& more) {
  for (size_t i = 0; i < weight_count; ++i) sum[i] += more[i];
}

}  // namespace memlog::html
