// A view's timelines: along time, and for as long as the run is too short for that, along its events.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "aggregate/account.h"
#include "aggregate/timeline.h"
#include "memlog/analysis/report.h"

namespace memlog {

/// Where a view stands at one moment.
struct Levels {
  Duration elapsed{};  ///< Since the window opened.
  uint64_t events = 0;
  std::span<const Account> rows;
  uint64_t held_bytes = 0;
  uint64_t high_bytes = 0;  ///< The most held since Charts was last given levels.
  uint64_t rss_bytes = 0;
};

/// Throws Error if timelines of this many steps, for this many rows, are past the limits.
void check_timeline_size(Duration interval, uint64_t steps, size_t rows);

class Charts {
 public:
  /// With `may_drop_rows`, the rows' timelines are given up if they cost too much, which they do only when
  /// there are very many rows; a second pass then draws the few that are shown. Throws Error.
  Charts(const Query& query, Duration log_interval, bool may_drop_rows);

  [[nodiscard]] bool ends_time_step(Duration elapsed) const {
    return static_cast<uint64_t>(elapsed.count()) >= by_time_.step_end();
  }
  /// The count of events at which `end_event_step` is due.
  [[nodiscard]] uint64_t event_step_end() const {
    return has_event_axis_ ? by_events_.step_end() : UINT64_MAX;
  }

  /// Throws Error.
  void end_time_step(const Levels& levels);
  void end_event_step(const Levels& levels);

  [[nodiscard]] bool has_rows() const { return has_rows_; }

  /// Sets the report's steps and every timeline. `shown` are the ids of its first rows. Throws Error.
  void draw(const Levels& levels, std::span<const RowId> shown, Report& report);

 private:
  void record(Timeline& timeline, const Levels& levels);
  void fit(const Levels& levels, size_t rows);

  Timeline by_time_;
  Timeline by_events_{1};
  bool interval_is_fixed_;
  bool may_drop_rows_;
  bool has_rows_ = true;
  bool has_event_axis_ = true;
  uint64_t rows_scanned_ = 0;
};

}  // namespace memlog
