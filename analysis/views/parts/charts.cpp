#include "views/parts/charts.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "memlog/analysis/error.h"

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

uint64_t first_step_ns(const ViewContext& context) {
  const Duration log_interval = context.log_interval;
  Duration step = context.query.interval.value_or(log_interval > Duration{} ? log_interval : usual_interval);
  if (step <= Duration{}) throw Error("the timeline's interval must be more than 0");
  if (const Duration least = context.least_step; least > Duration{} && step % least != Duration{})
    step += least - step % least;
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

Charts::Charts(const ViewContext& context, const std::vector<Account>* rows, bool may_drop_rows)
    : rows_(rows),
      by_time_(first_step_ns(context)),
      interval_is_fixed_(context.query.interval.has_value()),
      may_drop_rows_(may_drop_rows),
      has_event_axis_(context.least_step == Duration{}) {}

void Charts::open_window(Duration now) {
  window_start_ = peak_time_ = now_ = now;
  peak_bytes_ = unrecorded_high_bytes_ = held_bytes_;
  events_ = 0;
  if (has_event_axis_) event_step_end_ = by_events_.step_end();
}

void Charts::set_time(Duration now) {
  now_ = now;
  if (elapsed_ns() < by_time_.step_end()) return;
  record(by_time_);
  fit(may_drop_rows_ ? 0 : rows().size());
  by_time_.move_to(elapsed_ns(), held_bytes_);
  if (has_event_axis_ && steps() >= enough_steps) {
    has_event_axis_ = false;
    by_events_ = Timeline(1);
    event_step_end_ = UINT64_MAX;
  }
}

void Charts::take(uint64_t events, Swing swing) {
  held_bytes_ = swing.held_bytes;
  unrecorded_high_bytes_ = std::max(unrecorded_high_bytes_, swing.high_bytes);
  if (swing.high_bytes > peak_bytes_) {
    peak_bytes_ = swing.high_bytes;
    peak_time_ = now_;
  }
  events_ += events;
  if (events_ != event_step_end_) return;
  record(by_events_);
  fit(may_drop_rows_ ? 0 : rows().size());
  by_events_.move_to(events_, held_bytes_);
  event_step_end_ = by_events_.step_end();
}

void Charts::take(const PastFact& fact) {
  if (const auto* witness = fact.as<past::Witness>()) {
    witnessed_time_ = witness->is_last != 0 ? std::nullopt : std::optional(std::min(witness->time, now_));
  }
  const auto* level = fact.as<past::Level>();
  if (level == nullptr) return;
  const uint64_t held_bytes = held_bytes_ + level->added_bytes;
  if (!witnessed_time_) return take(1, {held_bytes, held_bytes});
  held_bytes_ = held_bytes;
  by_time_.record_peak_at(static_cast<uint64_t>(witnessed_time_->count()), held_bytes);
  if (held_bytes > peak_bytes_ || (held_bytes == peak_bytes_ && *witnessed_time_ < peak_time_)) {
    peak_bytes_ = held_bytes;
    peak_time_ = *witnessed_time_;
  }
}

void Charts::record(Timeline& timeline) {
  by_time_.record_peak(unrecorded_high_bytes_);
  by_events_.record_peak(std::exchange(unrecorded_high_bytes_, held_bytes_));
  timeline.record(total_series, held_bytes_);
  timeline.record(rss_series, rss_.bytes());
  if (stacks_)
    stacks_->record(&timeline == &by_time_ ? StackCharts::Axis::time : StackCharts::Axis::events, timeline);
  if (!has_rows_) return;
  const std::span<const Account> accounts = rows();
  for (size_t row = 0; row < accounts.size(); ++row) {
    timeline.record(first_row_series + row, accounts[row].held_bytes());
  }
  rows_scanned_ += accounts.size();
  if (may_drop_rows_ && (rows_scanned_ > affordable_scans || timeline.stored_points() > affordable_points)) {
    has_rows_ = false;
    by_time_.drop_from(first_row_series);
    by_events_.drop_from(first_row_series);
  }
}

void Charts::fit(size_t rows) {
  const uint64_t affordable_steps = max_timeline_values / std::max<size_t>(rows, 1);
  if (interval_is_fixed_) {
    check_timeline_size(Duration(by_time_.step_size()), steps(), rows);
  } else {
    by_time_.widen(elapsed_ns(), std::min(default_max_steps, affordable_steps));
  }
  if (!has_event_axis_) return;
  by_events_.widen(events_, std::min(max_event_steps, affordable_steps));
  event_step_end_ = by_events_.step_end();
}

size_t Charts::changes_of(RowId row) const {
  const size_t series = first_row_series + index_of(row);
  // The current steps have not been recorded yet.
  return by_time_.changes_of(series) + 1 + (has_event_axis_ ? by_events_.changes_of(series) + 1 : 0);
}

void Charts::draw(std::span<const RowId> shown, Report& report) {
  if (!window_start_) {
    report.interval = Duration(by_time_.step_size());
    report.total.timeline = report.total.step_peaks = report.rss_timeline = {0};
    return;
  }
  may_drop_rows_ = false;
  record(by_time_);
  if (has_event_axis_) record(by_events_);
  fit(shown.size());

  const uint64_t position = elapsed_ns();
  report.total.usage.peak_bytes = peak_bytes_;
  report.total.peak_time = peak_time_;
  report.interval = Duration(by_time_.step_size());
  report.rss_timeline = by_time_.values(rss_series, position);
  report.total.step_peaks = by_time_.peaks(position);
  draw_rows(by_time_, position, shown, &Row::timeline, report);

  report.events = events_;
  if (!has_event_axis_ || events_ == 0 || steps() >= enough_steps) return;
  report.events_per_step = by_events_.step_size();
  report.total.event_step_peaks = by_events_.peaks(events_);
  draw_rows(by_events_, events_, shown, &Row::event_timeline, report);
}

void Charts::draw_stacks(std::span<const RowId> shown,
                         std::span<const std::pair<uint32_t, StackUsage*>> stacks, Report& report) {
  if (!stacks_ || !window_start_) return;
  record(by_time_);
  if (has_event_axis_) record(by_events_);
  fit(shown.size());
  stacks_->record(StackCharts::Axis::time, by_time_);
  if (has_event_axis_) stacks_->record(StackCharts::Axis::events, by_events_);
  stacks_->draw_marks(shown, report);
  for (const auto& [index, stack] : stacks) stacks_->draw_stack(index, elapsed_ns(), events_, report, *stack);
}

}  // namespace memlog
