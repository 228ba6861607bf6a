// The histogram of block sizes.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "aggregate/usage.h"

namespace memlog {

class SizeClasses {
 public:
  /// The replay keeps sizes below 2^63. Empty blocks go with those of one byte.
  void add(uint64_t size_bytes, double count, uint64_t bytes) {
    Sum& sum = sums_[std::bit_width((size_bytes - (size_bytes != 0 ? 1 : 0)) * 2 + 1) - 1];
    sum.allocations += count;
    sum.allocated_bytes += bytes;
  }

  /// Those that have any blocks, smallest first.
  [[nodiscard]] std::vector<SizeClass> classes() const {
    std::vector<SizeClass> classes;
    for (size_t power = 0; power < sums_.size(); ++power) {
      const Sum& sum = sums_[power];
      if (sum.allocations == 0) continue;
      classes.push_back({uint64_t{1} << power, whole_count(sum.allocations), sum.allocated_bytes});
    }
    return classes;
  }

 private:
  struct Sum {
    double allocations = 0;
    uint64_t allocated_bytes = 0;
  };
  std::array<Sum, 64> sums_{};
};

}  // namespace memlog
