#include "views/parts/stack_charts.h"

#include <algorithm>
#include <functional>

namespace memlog {
namespace {

/// Past this many, marks lie too close on a chart to be picked.
constexpr uint64_t most_marks = 200;
/// About 100 MiB.
constexpr size_t most_points = 6'000'000;

}  // namespace

bool StackCharts::has_marks() const { return marks_ != 0 && marks_ <= most_marks; }

void StackCharts::note_change(uint32_t stack) {
  uint8_t& axes = grown_to(unrecorded_, stack);
  for (size_t axis = 0; axis < changed_.size(); ++axis) {
    if ((axes >> axis & 1) == 0) changed_[axis].push_back(stack);
  }
  axes = all_axes;
}

void StackCharts::record_changes(Axis axis) {
  if (has_given_up_) return;
  Timeline& timeline = timelines_[index_of(axis)];
  for (const uint32_t stack : changed_[index_of(axis)]) {
    timeline.record(stack, stacks_[stack].held_bytes());
    unrecorded_[stack] &= static_cast<uint8_t>(~(1U << index_of(axis)));
  }
  changed_[index_of(axis)].clear();
  has_given_up_ = timeline.stored_points() > most_points;
  for (Timeline& any : timelines_) {
    if (has_given_up_) any.drop_from(0);
  }
}

void StackCharts::record(Axis axis, const Timeline& model) {
  timelines_[index_of(axis)].keep_up_with(model);
  record_changes(axis);
}

void StackCharts::record_mark(std::span<const Account> rows, uint64_t total_bytes) {
  if (++marks_ > most_marks) return;
  timelines_[index_of(Axis::marks)].move_to(marks_ - 1, 0);
  record_changes(Axis::marks);
  rows_at_marks_.move_to(marks_ - 1, 0);
  rows_at_marks_.record(0, total_bytes);
  for (size_t row = 0; row < rows.size(); ++row) rows_at_marks_.record(1 + row, rows[row].held_bytes());
}

void StackCharts::draw_stack(uint32_t index, uint64_t elapsed_ns, uint64_t events, const Report& report,
                             StackUsage& stack) const {
  if (has_given_up_) return;
  stack.timeline = timelines_[index_of(Axis::time)].values(index, elapsed_ns);
  if (report.events_per_step != 0)
    stack.event_timeline = timelines_[index_of(Axis::events)].values(index, events);
  if (has_marks()) stack.at_marks = timelines_[index_of(Axis::marks)].values(index, marks_);
}

void StackCharts::draw_marks(std::span<const RowId> shown, Report& report) const {
  if (!has_marks()) return;
  std::vector<uint64_t> rest = report.total.at_marks = rows_at_marks_.values(0, marks_);
  for (size_t i = 0; i < shown.size(); ++i) {
    const auto& values = report.rows[i].at_marks = rows_at_marks_.values(1 + index_of(shown[i]), marks_);
    std::ranges::transform(rest, values, rest.begin(), std::minus());
  }
  if (report.rows.size() > shown.size()) report.rows.back().at_marks = std::move(rest);
}

}  // namespace memlog
