// What each site has allocated, what it holds, and what it held at the total's peak.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "views/parts/account.h"

namespace memlog {

class SiteSums {
 public:
  struct Sum {
    uint64_t allocated_bytes = 0;  ///< In the window.
    HeldBytes held;

    [[gnu::always_inline]] void add(const BlockChange& change, PeakSerial peak) {
      held.add(change.added_bytes(), peak);
      allocated_bytes += change.allocated_bytes();
    }
  };

  /// By site, for whoever changes them. `count` is the catalog's.
  std::span<Sum> all(size_t count) {
    if (count > sums_.size()) sums_.resize(count);
    return sums_;
  }

  void open_window() {
    for (Sum& sum : sums_) earlier_bytes_.push_back(std::exchange(sum.allocated_bytes, 0));
  }

  /// These two are by site.
  [[nodiscard]] std::span<const Sum> sums() const { return sums_; }
  [[nodiscard]] std::span<const uint64_t> allocated_before_window() const { return earlier_bytes_; }

 private:
  std::vector<Sum> sums_;
  std::vector<uint64_t> earlier_bytes_;
};

}  // namespace memlog
