// Whether a peak that may lie in a folded past is exact. That past shows true states only, so the peak that
// is heard is never too high. It is exact if it reaches the most that the row's sites can have held together.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <tuple>
#include <vector>

#include "replay/past_fact.h"

namespace memlog {

class PastCeilings {
 public:
  /// The block's site and process belong to the account.
  void add(size_t account, const Block& block, const past::Ceilings& ceilings) {
    if (account >= sums_.size()) sums_.resize(account + 1);
    const std::array<std::pair<uint64_t, uint64_t>, groupings> groups{
        {{index_of(block.site), ceilings.site_bytes},
         {ceilings.tag, ceilings.tag_bytes},
         {index_of(block.process), ceilings.process_bytes}}};
    for (size_t grouping = 0; grouping < groupings; ++grouping) {
      const auto [group, peak_bytes] = groups[grouping];
      uint64_t& sum = sums_[account][grouping];
      if (met_.emplace(account, group * groupings + grouping).second) sum += std::min(peak_bytes, ~sum);
    }
    total_bytes_ = ceilings.total_bytes;
  }

  [[nodiscard]] bool may_exceed(size_t account, uint64_t peak_bytes) const {
    return account < sums_.size() && peak_bytes < std::min(std::ranges::min(sums_[account]), total_bytes_);
  }

 private:
  static constexpr size_t groupings = 3;

  std::vector<std::array<uint64_t, groupings>> sums_;
  absl::flat_hash_set<std::pair<size_t, uint64_t>> met_;
  uint64_t total_bytes_ = 0;
};

}  // namespace memlog
