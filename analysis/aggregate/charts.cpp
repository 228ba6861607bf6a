#include "aggregate/charts.h"

#include <fmt/format.h>

#include <algorithm>

#include "memlog/analysis.h"

namespace memlog {
namespace {

constexpr uint64_t default_max_steps = 1000;
constexpr uint64_t max_steps = 100'000;
/// With fewer steps of time than this, a run is drawn along its events too.
constexpr uint64_t enough_steps = 20;
constexpr uint64_t max_event_steps = 240;
constexpr Duration usual_interval = std::chrono::milliseconds(10);

// Past either of these, a second pass is cheaper than the timelines of rows that won't be shown.
constexpr size_t affordable_points = 500'000;
constexpr uint64_t affordable_scans = 30'000'000;

enum Series : size_t { total_series, rss_series, first_row_series };

uint64_t position_of(const Levels& levels) { return static_cast<uint64_t>(levels.elapsed.count()); }

uint64_t first_step_ns(const Query& query, Duration log_interval) {
  const Duration step = query.interval.value_or(log_interval > Duration{} ? log_interval : usual_interval);
  if (step <= Duration{}) throw Error("the timeline's interval must be more than 0");
  return static_cast<uint64_t>(step.count());
}

void draw_rows(const Timeline& timeline, uint64_t position, std::span<const RowId> shown,
               std::vector<uint64_t> Row::*line, Report& report) {
  std::vector<uint64_t> rest = report.total.*line = timeline.values(total_series, position);
  for (size_t i = 0; i < shown.size(); ++i) {
    const auto& values = report.rows[i].*line =
                             timeline.values(first_row_series + index_of(shown[i]), position);
    std::ranges::transform(rest, values, rest.begin(), std::minus());
  }
  if (report.rows.size() > shown.size()) report.rows.back().*line = std::move(rest);
}

}  // namespace

void check_timeline_size(Duration interval, uint64_t steps, size_t rows) {
  const double interval_ms = std::chrono::duration<double, std::milli>(interval).count();
  if (steps > max_steps) {
    throw Error(
        fmt::format("an interval of {:g} ms gives more than the limit of {} steps; widen it or "
                    "narrow the window",
                    interval_ms, max_steps));
  }
  if (steps > 1 && steps * rows > max_timeline_values) {
    throw Error(
        fmt::format("{} rows at an interval of {:g} ms give more than the limit of {} timeline values; "
                    "widen the interval or show fewer rows",
                    rows, interval_ms, max_timeline_values));
  }
}

Charts::Charts(const Query& query, Duration log_interval, bool may_drop_rows)
    : by_time_(first_step_ns(query, log_interval)),
      interval_is_fixed_(query.interval.has_value()),
      may_drop_rows_(may_drop_rows) {}

void Charts::record(Timeline& timeline, const Levels& levels) {
  by_time_.record_peak(levels.high_bytes);
  by_events_.record_peak(levels.high_bytes);
  timeline.record(total_series, levels.held_bytes);
  timeline.record(rss_series, levels.rss_bytes);
  if (!has_rows_) return;
  for (size_t row = 0; row < levels.rows.size(); ++row) {
    timeline.record(first_row_series + row, levels.rows[row].held_bytes());
  }
  rows_scanned_ += levels.rows.size();
  if (may_drop_rows_ && (rows_scanned_ > affordable_scans || timeline.stored_points() > affordable_points)) {
    has_rows_ = false;
    by_time_.drop_from(first_row_series);
    by_events_.drop_from(first_row_series);
  }
}

void Charts::fit(const Levels& levels, size_t rows) {
  const uint64_t affordable_steps = max_timeline_values / std::max<size_t>(rows, 1);
  if (interval_is_fixed_) {
    check_timeline_size(Duration(by_time_.step_size()), by_time_.steps_up_to(position_of(levels)), rows);
  } else {
    by_time_.widen(position_of(levels), std::min(default_max_steps, affordable_steps));
  }
  if (has_event_axis_) by_events_.widen(levels.events, std::min(max_event_steps, affordable_steps));
}

void Charts::end_time_step(const Levels& levels) {
  record(by_time_, levels);
  fit(levels, may_drop_rows_ ? 0 : levels.rows.size());
  by_time_.move_to(position_of(levels), levels.held_bytes);
  if (has_event_axis_ && by_time_.steps_up_to(position_of(levels)) >= enough_steps) {
    has_event_axis_ = false;
    by_events_ = Timeline(1);
  }
}

void Charts::end_event_step(const Levels& levels) {
  record(by_events_, levels);
  fit(levels, may_drop_rows_ ? 0 : levels.rows.size());
  by_events_.move_to(levels.events, levels.held_bytes);
}

void Charts::draw(const Levels& levels, std::span<const RowId> shown, Report& report) {
  may_drop_rows_ = false;
  record(by_time_, levels);
  if (has_event_axis_) record(by_events_, levels);
  fit(levels, shown.size());

  const uint64_t position = position_of(levels);
  report.interval = Duration(by_time_.step_size());
  report.rss_timeline = by_time_.values(rss_series, position);
  report.total.step_peaks = by_time_.peaks(position);
  draw_rows(by_time_, position, shown, &Row::timeline, report);

  report.events = levels.events;
  if (!has_event_axis_ || levels.events == 0 || by_time_.steps_up_to(position) >= enough_steps) return;
  report.events_per_step = by_events_.step_size();
  report.total.event_step_peaks = by_events_.peaks(levels.events);
  draw_rows(by_events_, levels.events, shown, &Row::event_timeline, report);
}

}  // namespace memlog
