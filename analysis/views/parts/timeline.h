// Values at the end of each step along one axis, time or events, whose length isn't known until the end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace memlog {

/// The most values that a report's timelines may have in all, rows times steps.
inline constexpr size_t max_timeline_values = 20'000'000;

/// Positions count from the window's start. Step i is [i, i + 1) times the step's size, and the last step
/// includes its end. A series stores only its changes.
class Timeline {
 public:
  explicit Timeline(uint64_t step_size) : step_size_(step_size), step_end_(step_size) {}

  [[nodiscard]] uint64_t step_size() const { return step_size_; }
  /// The first position past the current step.
  [[nodiscard]] uint64_t step_end() const { return step_end_; }
  [[nodiscard]] uint64_t steps_up_to(uint64_t position) const {
    return position == 0 ? 1 : (position - 1) / step_size_ + 1;
  }
  [[nodiscard]] size_t stored_points() const { return stored_points_; }
  [[nodiscard]] size_t changes_of(size_t series) const {
    return series < points_.size() ? points_[series].size() : 0;
  }

  /// What the series is now, which stands for the current step's end unless it is recorded again.
  void record(size_t series, uint64_t value) {
    if (series >= latest_.size() || latest_[series] != value) record_change(series, value);
  }
  /// A value that the total has had within the current step.
  void record_peak(uint64_t value);
  /// One that it had at an earlier position.
  void record_peak_at(uint64_t position, uint64_t value);

  /// Doubles the step until there are at most `max_steps`. Values at the ends of steps stay exact.
  void widen(uint64_t position, uint64_t max_steps);
  /// The steps passed start with the total at `total`.
  void move_to(uint64_t position, uint64_t total);
  /// Takes on the step and the position of a timeline whose steps began like its own.
  void keep_up_with(const Timeline& model);
  /// Forgets this series and all after it.
  void drop_from(size_t series);

  [[nodiscard]] std::vector<uint64_t> values(size_t series, uint64_t position) const;
  [[nodiscard]] std::vector<uint64_t> peaks(uint64_t position) const;

 private:
  struct Point {
    uint64_t step;
    uint64_t value;
  };

  void record_change(size_t series, uint64_t value);
  void double_step();

  uint64_t step_size_;
  uint64_t step_end_;
  size_t stored_points_ = 0;
  std::vector<std::vector<Point>> points_;
  std::vector<uint64_t> latest_;
  std::vector<uint64_t> peaks_{0};  ///< One for each step up to the current one.
};

}  // namespace memlog
