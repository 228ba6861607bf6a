// What is kept of a view's rows only when asked for, or when the log calls for it: stacks and sampling
// errors.
#pragma once

#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "aggregate/usage.h"
#include "aggregate/variance.h"
#include "replay/selection.h"

namespace memlog {

/// Numbers each pair of a row and a stack, in the order in which they first appear.
class RowStacks {
 public:
  explicit RowStacks(Selection& selection) : selection_(selection) {}

  uint32_t index_of_stack(const Block& block) {
    const size_t site = index_of(block.site);
    if (site < recent_.size() && recent_[site].row == block.row) return recent_[site].index;
    return look_up(block.row, block.site);
  }

  /// Gives each of the report's rows its heaviest stacks. `describe` gives all but the frames.
  void fill(const Ranking& ranking, const std::function<StackUsage(uint32_t index)>& describe,
            Report& report);

 private:
  struct Recent {
    RowId row{UINT32_MAX};
    uint32_t index = 0;
  };

  uint32_t look_up(RowId row, SiteId site);

  Selection& selection_;
  std::vector<Recent> recent_;  ///< By site.
  std::unordered_map<uint64_t, uint32_t> indexes_;
  std::vector<std::pair<RowId, StackId>> pairs_;
};

/// Sets Row::error in the report's rows. That of the peak of `other` is as if its rows peaked together.
void fill_errors(const Ranking& ranking, const std::vector<Variance>& variances, Report& report);

}  // namespace memlog
