// The memory views as the manual defines them, worked out the slow way: a record of every block with the
// moments at which it came and went, and each figure a scan of those records.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "memlog/analysis/report.h"

namespace memlog::test {

/// Moments are numbered in order. Each is one change to one block, the end of a process, or a mark.
constexpr size_t never = SIZE_MAX;

/// A heap block, a pool object, or one page of a mapping.
struct Piece {
  View view = View::heap;
  std::string tag;
  size_t thread = 0;
  size_t process = 0;
  uint64_t block_bytes = 0;  ///< Of the whole mapping.
  uint64_t bytes = 0;
  size_t block = 0;  ///< Equal for the pages of a mapping.
  size_t born = 0;
  size_t freed = never;
  size_t abandoned = never;
  bool temporary = false;
};

struct Stray {
  View view = View::heap;
  size_t thread = 0;
  size_t moment = 0;
  bool inherited = false;
};

struct History {
  std::vector<Piece> pieces;
  std::vector<Stray> strays;
  std::vector<Duration> times;  ///< Of each moment.
  std::map<std::string, size_t> marks;
};

/// Some of a history's pieces, seen through a window of moments, [first, end).
class NaiveRow {
 public:
  NaiveRow(const History& history, const std::function<bool(const Piece&)>& belongs, size_t first, size_t end)
      : history_(history), first_(first), end_(end), held_before_(history.times.size() + 1) {
    for (const Piece& piece : history.pieces) {
      if (!belongs(piece)) continue;
      blocks_[piece.block].push_back(piece);
      held_before_[piece.born + 1] += piece.bytes;
      const size_t gone = std::min(piece.freed, piece.abandoned);
      if (gone != never) held_before_[gone + 1] -= piece.bytes;
    }
    for (size_t moment = 1; moment < held_before_.size(); ++moment)
      held_before_[moment] += held_before_[moment - 1];
  }

  /// The first moment before which the most is held.
  [[nodiscard]] size_t peak_moment() const {
    size_t peak = first_;
    for (size_t moment = first_; moment <= end_; ++moment) {
      if (held_before_[moment] > held_before_[peak]) peak = moment;
    }
    return peak;
  }

  [[nodiscard]] Usage usage(size_t total_peak_moment) const {
    Usage usage{.peak_bytes = held_before_[peak_moment()], .bytes_at_peak = held_before_[total_peak_moment]};
    for (const auto& [block, pieces] : blocks_) {
      size_t last_freed = 0;
      for (const Piece& piece : pieces) {
        if (inside(piece.born)) usage.allocated_bytes += piece.bytes;
        if (inside(piece.freed)) usage.freed_bytes += piece.bytes;
        if (inside(piece.freed) && piece.temporary) ++usage.temporary;
        if (piece.born < end_ && piece.freed >= end_) usage.live_bytes += piece.bytes;
        if (piece.born < first_ && piece.freed >= first_)
          usage.growth_bytes -= static_cast<int64_t>(piece.bytes);
        last_freed = std::max(last_freed, piece.freed);
      }
      if (inside(pieces[0].born)) ++usage.allocations;
      if (inside(last_freed)) ++usage.frees;
      if (pieces[0].born < end_ && last_freed >= end_) ++usage.live_blocks;
    }
    usage.growth_bytes += static_cast<int64_t>(usage.live_bytes);
    return usage;
  }

  /// With `peaks`, the most within each step instead of the value at its end.
  [[nodiscard]] std::vector<uint64_t> timeline(Duration from, Duration to, Duration step,
                                               bool peaks = false) const {
    std::vector<uint64_t> values;
    size_t moment = first_;
    for (Duration end = from + step; values.empty() || end - step < to; end += step) {
      uint64_t most = held_before_[moment];
      while (moment < end_ && (history_.times[moment] < end || end >= to))
        most = std::max(most, held_before_[++moment]);
      values.push_back(peaks ? most : held_before_[moment]);
    }
    return values;
  }

 private:
  [[nodiscard]] bool inside(size_t moment) const { return moment >= first_ && moment < end_; }

  const History& history_;
  size_t first_;
  size_t end_;
  std::vector<uint64_t> held_before_;
  std::map<size_t, std::vector<Piece>> blocks_;
};

}  // namespace memlog::test
