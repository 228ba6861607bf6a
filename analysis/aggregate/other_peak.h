// The peak of `other`, usually without a second pass.
//
// That peak is not the sum of its rows' peaks, and which rows it has isn't known until the end. So the run is
// cut into a few hundred stretches. In each, the rows that led at its start are guessed to be the ones shown,
// and the exact peak of the rest is kept, with each row's range. At the end, a stretch's peak is corrected
// for the rows that were guessed wrong: exactly if they stood still, and otherwise within their ranges.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "aggregate/account.h"

namespace memlog {

class OtherPeak {
 public:
  /// `shown_rows` is 0 if there will be no `other`.
  OtherPeak(size_t shown_rows, SortBy sort) : shown_rows_(shown_rows), sort_(sort) {}

  /// Rows are added in the order of their ids, while they are still empty.
  void add_row();

  void rise(RowId row, uint64_t bytes) {
    held_bytes_ += bytes & masks_[index_of(row)];
    high_bytes_ = std::max(high_bytes_, held_bytes_);
  }
  void fall(RowId row, uint64_t bytes) { held_bytes_ -= bytes & masks_[index_of(row)]; }

  void open_window(std::span<const Account> rows, PeakSerial peak);
  /// The count of events at which `end_stretch` is due.
  [[nodiscard]] uint64_t stretch_end() const { return stretch_end_; }
  void end_stretch(std::span<Account> rows, PeakSerial peak, uint64_t events);

  /// The peak may be as high as this, somewhere before this many events of the window have passed.
  struct Doubt {
    uint64_t at_most_bytes = UINT64_MAX;
    uint64_t end_events = UINT64_MAX;
  };
  struct Answer {
    uint64_t at_least_bytes = 0;
    std::vector<Doubt> doubts;  ///< In order. Without any, the answer is exact.
  };
  /// For the stretches that have ended.
  [[nodiscard]] Answer answer(std::span<const RowId> shown) const;

 private:
  struct Range {
    RowId row{};
    uint64_t low_bytes = 0;
    uint64_t high_bytes = 0;
    uint64_t last_bytes = 0;
  };

  struct Stretch {
    uint64_t end_events = 0;
    uint64_t high_bytes = 0;  ///< Of the rows not guessed.
    std::vector<RowId> guessed;
    std::vector<Range> moves;  ///< Of the rows that didn't stand still.
  };

  void guess_among(std::vector<RowId> candidates, std::span<const Account> rows, PeakSerial peak);

  uint64_t held_bytes_ = 0;
  uint64_t high_bytes_ = 0;
  std::vector<uint64_t> masks_;  ///< All ones for a row that is not guessed.
  uint64_t stretch_end_ = UINT64_MAX;
  size_t shown_rows_;
  SortBy sort_;
  std::vector<RowId> guessed_;
  std::vector<uint64_t> opening_bytes_;
  std::vector<Stretch> stretches_;
  size_t stored_entries_ = 0;
};

}  // namespace memlog
