// What is kept of a view's rows only when asked for, or when the log calls for it: stacks and sampling
// errors.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "views/parts/equal_stacks.h"
#include "views/parts/row_index.h"
#include "views/parts/usage.h"
#include "views/parts/variance.h"

namespace memlog {

/// Numbers each pair of a row and a stack, in the order in which they first appear.
class RowStacks {
 public:
  explicit RowStacks(const ViewContext& context) : context_(context), equal_stacks_(context.catalog) {}

  uint32_t index_of_stack(RowId row, SiteId site) {
    if (index_of(site) < recent_.size() && recent_[index_of(site)].row == row)
      return recent_[index_of(site)].index;
    return look_up(row, site);
  }

  /// Gives each of the report's rows its heaviest stacks. `describe` gives all but the frames.
  void fill(const Ranking& ranking, const RowIndex& rows,
            const std::function<StackUsage(uint32_t index)>& describe, Report& report);

  /// After `fill`: the stacks that are to get timelines, by their indexes. They are the largest of each of
  /// the first rows and of the whole, and those that grow steadily.
  [[nodiscard]] const std::vector<std::pair<uint32_t, StackUsage*>>& charted() const { return charted_; }

 private:
  struct Recent {
    RowId row{UINT32_MAX};
    uint32_t index = 0;
  };

  uint32_t look_up(RowId row, SiteId site);
  void choose_charted(const std::vector<size_t>& places);

  ViewContext context_;
  EqualStacks equal_stacks_;
  std::vector<Recent> recent_;  ///< By site.
  absl::flat_hash_map<uint64_t, uint32_t> indexes_;
  std::vector<std::pair<RowId, StackId>> pairs_;
  std::vector<std::pair<uint32_t, StackUsage*>> charted_;
};

/// Sets Row::error in the report's rows. That of the peak of `other` is as if its rows peaked together.
void fill_errors(const Ranking& ranking, const std::vector<Variance>& variances, Report& report);

}  // namespace memlog
