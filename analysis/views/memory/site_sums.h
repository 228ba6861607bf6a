// What each site has allocated, and what it holds.
#pragma once

#include <span>
#include <vector>

#include <utility>
#include "replay/past_fact.h"

namespace memlog {

class SiteSums {
 public:
  struct Sum {
    uint64_t allocated_bytes = 0;  ///< In the window.
    uint64_t held_bytes = 0;
  };

  [[gnu::always_inline]] void add(const BlockChange& change) {
    Sum& sum = sum_of(change.site);
    sum.allocated_bytes += change.allocated_bytes();
    sum.held_bytes += change.added_bytes();
  }

  void add(const PastFact& fact) {
    Sum& sum = sum_of(fact.block.site);
    if (const auto* level = fact.as<past::Level>()) sum.held_bytes += level->added_bytes;
    if (const auto* churn = fact.as<past::Churn>()) sum.allocated_bytes += churn->allocated_bytes;
    if (fact.as<past::Remnant>() != nullptr) sum.allocated_bytes += all_copies(fact).bytes;
  }

  void abandon(const Block& block) { sum_of(block.site).held_bytes -= block.bytes; }

  void open_window() {
    for (Sum& sum : sums_) earlier_bytes_.push_back(std::exchange(sum.allocated_bytes, 0));
  }

  /// These two are by site.
  [[nodiscard]] std::span<const Sum> sums() const { return sums_; }
  [[nodiscard]] std::span<const uint64_t> allocated_before_window() const { return earlier_bytes_; }

 private:
  [[gnu::always_inline]] Sum& sum_of(SiteId site) {
    if (index_of(site) >= count_) [[unlikely]]
      grow(site);
    return sums_[index_of(site)];
  }
  [[gnu::noinline]] void grow(SiteId site) { sums_.resize(count_ = index_of(site) + 1); }

  size_t count_ = 0;
  std::vector<Sum> sums_;
  std::vector<uint64_t> earlier_bytes_;
};

}  // namespace memlog
