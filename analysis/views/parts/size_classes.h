// The histogram of block sizes.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "replay/block.h"
#include "views/parts/usage.h"

namespace memlog {

class SizeClasses {
 public:
  /// The replay keeps sizes below 2^63.
  void add(const Block& block) { add_to(sums_, block.size_bytes, block.count, block.bytes); }

  static bool is_small(const Block& block) { return block.bytes < small_sizes; }
  /// Only if it is small and not sampled. A free adds nothing.
  void add_small(const BlockChange& change) { small_counts_[change.bytes] -= change.allocation_mask(); }

  /// Those that have any blocks, smallest first.
  [[nodiscard]] std::vector<SizeClass> classes() const {
    Sums sums = sums_;
    for (uint64_t size_bytes = 0; size_bytes < small_counts_.size(); ++size_bytes) {
      const uint64_t count = small_counts_[size_bytes];
      add_to(sums, size_bytes, static_cast<double>(count), count * size_bytes);
    }
    std::vector<SizeClass> classes;
    for (size_t power = 0; power < sums.size(); ++power) {
      const Sum& sum = sums[power];
      if (sum.allocations == 0) continue;
      classes.push_back({uint64_t{1} << power, whole_count(sum.allocations), sum.allocated_bytes});
    }
    return classes;
  }

 private:
  static constexpr size_t small_sizes = 2048;

  struct Sum {
    double allocations = 0;
    uint64_t allocated_bytes = 0;
  };
  using Sums = std::array<Sum, 64>;

  /// Empty blocks go with those of one byte.
  static void add_to(Sums& sums, uint64_t size_bytes, double count, uint64_t bytes) {
    Sum& sum = sums[size_bytes == 0 ? 0 : std::bit_width(size_bytes - 1)];
    sum.allocations += count;
    sum.allocated_bytes += bytes;
  }

  Sums sums_{};
  /// By exact size, as counting is cheaper than classifying.
  std::array<uint64_t, small_sizes> small_counts_{};
};

}  // namespace memlog
