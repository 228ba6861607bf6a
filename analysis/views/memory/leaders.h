// Shortens the second pass that the peak of `other` takes.
//
// Which rows `other` has is known only at the end, but the rows that will be shown mostly take the lead
// early. So the peak of the rest is kept from the last change of lead, and only the events before that need
// replaying.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "views/parts/charts.h"

namespace memlog {

/// The most that `other` has held after some events of the window.
struct LatePeak {
  uint64_t after_events = UINT64_MAX;
  uint64_t bytes = 0;
};

class Leaders {
 public:
  Leaders(const RowIndex& index, const Query& query) : index_(index), query_(query) {}

  /// Between changes, inside the window. It ranks the rows again if enough events have passed.
  void update(std::span<const Account> rows, PeakSerial peak, uint64_t events) {
    if (events >= next_ranking_ && rows.size() > rows_wanted(query_) + 1) rank(rows, peak, events);
  }
  /// Until the rows have been ranked, nothing need be added.
  [[nodiscard]] bool are_known() const { return !leaders_.empty(); }

  /// The sum of the rows that don't lead, which the caller keeps up.
  [[nodiscard]] Swing& rest() { return rest_; }
  /// All of `bytes`, or none.
  [[nodiscard]] uint64_t part_of_rest(RowId row, uint64_t bytes) const {
    return bytes & masks_[std::min(index_of(row), last_mask_)];
  }

  /// Knows nothing unless the rows shown are those that lead.
  [[nodiscard]] LatePeak peak_without(std::vector<RowId> shown) const;

 private:
  void rank(std::span<const Account> rows, PeakSerial peak, uint64_t events);

  const RowIndex& index_;
  const Query& query_;
  /// By row: 0 for a leader, and otherwise all ones. The last stands for the rows that are new since.
  std::vector<uint64_t> masks_{UINT64_MAX};
  size_t last_mask_ = 0;
  std::vector<RowId> leaders_;  ///< In the order of their ids.
  uint64_t lead_taken_at_ = UINT64_MAX;
  uint64_t next_ranking_ = 0;
  Swing rest_;
};

}  // namespace memlog
