#include "query/folded_past.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "memlog/analysis/error.h"
#include "views/table.h"

namespace memlog {
namespace {

/// As a flag would take it.
std::string exactly(Duration time) {
  return fmt::format("{:.3f}ms", std::chrono::duration<double, std::milli>(time).count());
}

const char* need_of_detail(const PastOutline& past, const Query& query, bool needs_events) {
  if (past.step == Duration{}) return "a report on several logs";
  if (needs_events) return "this format";
  if (!query.threads.empty()) return "--thread";
  if (query.by == GroupBy::thread) return "--by thread";
  if (query.by == GroupBy::size) return "--by size";
  return kind_of(query.view).hears_profile || kind_of(query.view).hears_churn ? "this view" : nullptr;
}

bool has_least_peak(const Report& report) {
  const auto is_least = [](const Row& row) {
    return (row.peak_is_least && !row.is_other) ||
           std::ranges::any_of(row.stacks, &StackUsage::peak_is_least);
  };
  return is_least(report.total) || std::ranges::any_of(report.rows, is_least) ||
         std::ranges::any_of(report.other_rows, is_least);
}

}  // namespace

Duration detail_from(const PastOutline& past) {
  using std::chrono::microseconds;
  return std::chrono::floor<microseconds>(past.until) + microseconds(1);
}

void refuse_window(const PastOutline& past, Duration time, bool is_start) {
  throw Error(fmt::format(
      "the window can't {} at {}: that detail is gone, as --keep has folded the events before {} into sums",
      is_start ? "start" : "end", exactly(time), exactly(detail_from(past))));
}

void refuse_peak(const PastOutline& past, bool is_surely_past) {
  throw Error(
      fmt::format("the peak {} before {}: that detail is gone, as --keep has folded those events into sums",
                  is_surely_past ? "lies" : "may lie", exactly(detail_from(past))));
}

FoldedPast::FoldedPast(const std::optional<PastOutline>& past, const Query& query, bool needs_events)
    : past_(past), query_(query) {
  if (!past) return;
  if (const Duration* to = query.to ? std::get_if<Duration>(&*query.to) : nullptr; to && *to <= past->until)
    refuse_window(*past, *to, false);
  const Moment from = query.from.value_or(Duration{});
  if (!std::holds_alternative<Duration>(from) || std::get<Duration>(from) > Duration{}) return;
  need_ = need_of_detail(*past, query, needs_events);
  covers_past_ = need_ == nullptr;
  if (!covers_past_) query_.from = detail_from(*past);
}

void FoldedPast::describe(const Query& question, Report& report) const {
  if (!past_) return;
  report.detail_from = detail_from(*past_);
  const std::string time = format_duration(report.detail_from);
  const char* need = covers_past_ && kind_of(question.view).hears_profile ? "this view" : need_;
  if (need != nullptr) {
    report.leaves_out_past = true;
    report.warnings.push_back(fmt::format(
        "{} needs every event, and --keep has folded those before {} into sums: this covers only the rest",
        need, time));
    return;
  }
  if (!covers_past_) return;
  if (question.interval && *question.interval != report.interval) {
    report.warnings.push_back(
        fmt::format("the timeline's step is {}, as finer detail is gone before {}; --from {} has it",
                    format_duration(report.interval), time, exactly(report.detail_from)));
  }
  if (has_least_peak(report)) {
    report.warnings.push_back(
        fmt::format("some peaks are marked as the least that they can be: before {}, --keep has the detail "
                    "for exact ones "
                    "only for the total, the default tags, stacks and processes",
                    time));
  }
  if (shows_events(question.view) && !(question.tags.empty() && question.processes.empty())) {
    report.warnings.push_back(
        fmt::format("with a filter, spikes within the timeline's steps may be missing before {}, where that "
                    "detail is gone",
                    time));
  }
}

}  // namespace memlog
