// The course of some amounts over a whole run, as a few of its true states: for each step of time, the one in
// which their sum was highest, and the last.
#pragma once

#include <cstdint>
#include <vector>

#include "memlog/analysis/query.h"

namespace memlog::keep {

enum class CellId : uint32_t {};

struct Level {
  uint64_t bytes = 0;
  double variance = 0;
};

/// A sum and its peak. Its parts copy their levels for themselves, just before they first change after a
/// peak.
struct Gauge {
  uint64_t held_bytes = 0;
  uint64_t peak_bytes = 0;
  uint64_t peak_serial = 0;
  Duration peak_time{};

  void set_peak(Duration time) {
    peak_bytes = held_bytes;
    peak_time = time;
    ++peak_serial;
  }
};

class LevelAtPeak {
 public:
  void note(const Gauge& gauge, const Level& before_change) {
    if (serial_ == gauge.peak_serial) return;
    serial_ = gauge.peak_serial;
    level_ = before_change;
  }
  [[nodiscard]] Level of(const Gauge& gauge, const Level& now) const {
    return serial_ == gauge.peak_serial ? level_ : now;
  }

 private:
  uint64_t serial_ = UINT64_MAX;
  Level level_;
};

class Course {
 public:
  struct Entry {
    CellId cell;
    Level level;
  };
  /// It lists the cells that differ from the state before.
  struct State {
    Duration time;
    uint64_t total_bytes;
    std::vector<Entry> entries;
  };

  CellId add_cell() {
    cells_.emplace_back();
    return static_cast<CellId>(cells_.size() - 1);
  }
  [[nodiscard]] size_t cell_count() const { return cells_.size(); }
  [[nodiscard]] const Level& level(CellId cell) const { return cells_[static_cast<size_t>(cell)].now; }

  /// The bytes are modulo 2^64.
  [[gnu::always_inline]] void change(CellId id, const Level& added) {
    Cell& cell = cells_[static_cast<size_t>(id)];
    if (!cell.is_listed) [[unlikely]] {
      cell.is_listed = true;
      changed_.push_back(id);
    }
    cell.at_high.note(high_, cell.now);
    cell.now = {cell.now.bytes + added.bytes, cell.now.variance + added.variance};
    high_.held_bytes += added.bytes;
  }
  /// After a change that has led to a true state.
  void note_state(Duration now) {
    if (high_.held_bytes > high_.peak_bytes) high_.set_peak(now);
  }

  /// `now` is the step's last time.
  void end_step(Duration now);
  /// Between steps. Keeps only the states that steps of this length need.
  void thin(Duration step);

  [[nodiscard]] const std::vector<State>& states() const { return states_; }
  [[nodiscard]] size_t entry_count() const { return entry_count_; }
  [[nodiscard]] uint64_t peak_bytes() const { return peak_bytes_; }

 private:
  struct Cell {
    Level now;
    LevelAtPeak at_high;
    uint64_t stated_bytes = 0;
    bool is_listed = false;
  };

  template <class LevelOf>
  void add_state(Duration time, uint64_t total_bytes, LevelOf level_of);

  std::vector<Cell> cells_;
  std::vector<CellId> changed_;  ///< In this step.
  Gauge high_;                   ///< Of this step.
  uint64_t peak_bytes_ = 0;
  std::vector<State> states_;
  size_t entry_count_ = 0;
};

}  // namespace memlog::keep
