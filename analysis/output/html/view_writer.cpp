#include "output/html/view_writer.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/certainty.h"
#include "base/shown_name.h"
#include "output/html/columns.h"
#include "output/wording.h"
#include "views/table.h"

namespace memlog::html {
namespace {

constexpr size_t max_marks = 500;
/// More than any chart has pixels, so a gap between pauses this much shorter than the run can't be drawn.
constexpr int pause_resolution = 4000;

struct SeriesChange {
  size_t gap;  ///< Steps since the last change.
  int64_t change;
};

/// Most rows change in few steps, so a series is written as its changes.
std::vector<SeriesChange> changes_of(std::span<const uint64_t> series) {
  std::vector<SeriesChange> changes;
  uint64_t previous = 0;
  size_t previous_step = 0;
  for (size_t step = 0; step < series.size(); ++step) {
    if (series[step] == previous) continue;
    changes.push_back({step - previous_step, static_cast<int64_t>(series[step] - previous)});
    previous = series[step];
    previous_step = step;
  }
  return changes;
}

/// 0 where there is none.
std::vector<uint64_t> rss_readings(const Report& report) {
  std::vector<uint64_t> readings = report.rss_timeline;
  const std::vector<bool> is_read = steps_with_rss(report);
  for (size_t step = 0; step < readings.size(); ++step) {
    if (!is_read[step]) readings[step] = 0;
  }
  return readings;
}

/// In a window, the leaks view has blocks from before it too, which are not among its allocations.
uint64_t counted_blocks(const Usage& usage, View view) {
  return shows_survivors(view) ? usage.live_blocks : usage.allocations;
}

/// The shortest time that a span can have and still be among the `count` longest.
Duration shortest_of_longest(const std::vector<SpanRow>& spans, size_t count) {
  if (spans.size() <= count) return Duration::min();
  std::vector<Duration> totals;
  totals.reserve(spans.size());
  for (const SpanRow& span : spans) totals.push_back(span.total);
  const auto last = totals.begin() + static_cast<ptrdiff_t>(count - 1);
  std::nth_element(totals.begin(), last, totals.end(), std::greater());
  return *last;
}

/// The longest spans that form a tree, in the report's order.
std::vector<const SpanRow*> longest_spans(const std::vector<SpanRow>& spans, size_t count) {
  const Duration shortest = shortest_of_longest(spans, count);
  const auto is_longer = [&](const SpanRow& span) { return span.total > shortest; };
  size_t ties_left = count - static_cast<size_t>(std::count_if(spans.begin(), spans.end(), is_longer));
  std::vector<const SpanRow*> kept;
  uint32_t cut_depth = UINT32_MAX;
  for (const SpanRow& span : spans) {
    if (span.depth > cut_depth) continue;
    const bool is_tie = span.total == shortest && ties_left > 0;
    ties_left -= is_tie ? 1 : 0;
    const bool keeps = is_tie || is_longer(span);
    cut_depth = keeps ? UINT32_MAX : span.depth;
    if (keeps) kept.push_back(&span);
  }
  return kept;
}

}  // namespace

void ViewWriter::write() {
  write_certainty();
  json_.field("by", noun_of(report_.by));
  switch (report_.view) {
    case View::spans: return write_spans();
    case View::cpu: return write_cpu();
    case View::holders: return write_holders();
    case View::resident: return write_resident();
    case View::churn: return write_churn();
    default: return write_memory();
  }
}

void ViewWriter::write_certainty() {
  const Certainty certainty = certainty_of(report_);
  json_.key("certainty").object([&] {
    json_.field("is_estimate", certainty.is_estimate);
    json_.field("is_untraced", certainty.is_untraced);
    json_.field("has_gaps", certainty.has_gaps);
    json_.field("lacks_frees", certainty.lacks_frees);
    json_.field("zero", certainty.zero());
    json_.field("live_label", live_label(report_));
    json_.field("sample_bytes", report_.sample_bytes);
    json_.key("caveats").array([&] {
      for (const Caveat& caveat : caveats_of(report_)) json_.value(caveat.sentence);
    });
  });
}

void ViewWriter::write_series(std::span<const uint64_t> series) {
  const std::vector<SeriesChange> changes = changes_of(series);
  json_.object([&] {
    const Columns column(json_, changes);
    column("gap", &SeriesChange::gap);
    column("change", &SeriesChange::change);
  });
}

void ViewWriter::write_memory() {
  write_snapshots();
  if (report_.reachability) json_.key("reachability").object([&] { write_reachability(); });
  if (report_.outside_share) json_.field("outside_share", *report_.outside_share);
  json_.field("from_ms", report_.from);
  json_.field("to_ms", report_.to);
  json_.field("interval_ms", report_.interval);
  json_.field("steps", report_.total.timeline.size());
  json_.field("events_per_step", report_.events_per_step);
  json_.field("events", report_.events);
  json_.field("event_steps", report_.total.event_timeline.size());
  json_.field("peak_ms", report_.total.peak_time);
  json_.key("step_peaks");
  write_series(report_.total.step_peaks);
  json_.key("event_step_peaks");
  write_series(report_.total.event_step_peaks);
  json_.key("rss_timeline");
  write_series(rss_readings(report_));
  json_.field("peak_mapped_bytes", report_.peak_mapped_bytes);
  json_.field("peak_rss_bytes", report_.peak_rss_bytes);
  json_.field("peak_rss_text", peak_rss_text(report_));
  json_.field("is_mostly_mapped", is_mostly_mapped(report_));
  json_.field("suppressed_bytes", report_.suppressed_bytes);
  write_marks();
  write_pauses();
  json_.key("sizes").object([&] {
    const Columns column(json_, report_.sizes);
    column("up_to_bytes", &SizeClass::up_to_bytes);
    column("allocations", &SizeClass::allocations);
    column("allocated_bytes", &SizeClass::allocated_bytes);
  });

  const Row& total = report_.total;
  json_.key("total").object([&] { write_rows({&total, 1}); });
  json_.key("rows").object([&] { write_rows(report_.rows); });
  write_row_stacks(shows_survivors(report_.view) ? leak_weighing : event_weighing);
}

void ViewWriter::write_churn() {
  json_.field("is_known", report_.knows_churn);
  write_weighed_rows(churn_weighing);
  json_.key("regrowth").array([&] {
    for (const Row& row : report_.rows) json_.value(row.is_other ? "" : regrowth_text(row.usage));
  });
}

void ViewWriter::write_weighed_rows(const Weighing& weighing) {
  const auto write_figures = [&](std::span<const Row> rows) {
    const Columns column(json_, rows);
    column("name", [&](const Row& row) { return strings_.index_of(shown_name_of(row)); });
    column("is_other", &Row::is_other);
    for (size_t i = 0; i < weight_count; ++i)
      column(weighing.names[i], [&](const Row& row) { return weighing.of(row.usage)[i]; });
  };
  const Row& total = report_.total;
  json_.key("total").object([&] { write_figures({&total, 1}); });
  json_.key("rows").object([&] { write_figures(report_.rows); });
  write_row_stacks(weighing);
}

void ViewWriter::write_rows(std::span<const Row> rows) {
  const Columns column(json_, rows);
  const auto usage = [&](std::string_view name, auto Usage::*figure) {
    column(name, [&](const Row& row) { return row.usage.*figure; });
  };
  const auto error = [&](std::string_view name, double SamplingError::*figure) {
    column(name, [&](const Row& row) { return std::llround(row.error.value_or(SamplingError{}).*figure); });
  };
  column("name", [&](const Row& row) { return strings_.index_of(shown_name_of(row)); });
  column("is_other", &Row::is_other);
  usage("peak_bytes", &Usage::peak_bytes);
  column("peak_is_least", &Row::peak_is_least);
  usage("bytes_at_peak", &Usage::bytes_at_peak);
  usage("live_bytes", &Usage::live_bytes);
  usage("live_blocks", &Usage::live_blocks);
  usage("allocated_bytes", &Usage::allocated_bytes);
  column("blocks", [&](const Row& row) { return counted_blocks(row.usage, report_.view); });
  usage("temporary", &Usage::temporary);
  usage("start_bytes", &Usage::start_bytes);
  usage("growth_bytes", &Usage::growth_bytes);
  column("grows_steadily", [](const Row& row) {
    return row.usage.steady_growth_bytes != 0 || (row.leak && row.leak->grows_steadily && !row.is_other);
  });
  if (!report_.total.at_marks.empty())
    column("at_marks", [&](const Row& row) { write_series(row.at_marks); });
  if (report_.reachability) {
    using Figure = std::pair<std::string_view, uint64_t Unreachable::*>;
    for (const Figure& figure : std::to_array<Figure>({{"unreachable_bytes", &Unreachable::bytes},
                                                       {"unreachable_blocks", &Unreachable::blocks},
                                                       {"direct_bytes", &Unreachable::direct_bytes},
                                                       {"direct_blocks", &Unreachable::direct_blocks},
                                                       {"cycle_bytes", &Unreachable::cycle_bytes}}))
      column(figure.first, [&](const Row& row) { return row.usage.unreachable.*figure.second; });
  }
  column("timeline", [&](const Row& row) { write_series(row.timeline); });
  if (report_.events_per_step != 0)
    column("event_timeline", [&](const Row& row) { write_series(row.event_timeline); });
  if (report_.total.error) {
    error("peak_error", &SamplingError::peak_bytes);
    error("live_error", &SamplingError::live_bytes);
    error("allocated_error", &SamplingError::allocated_bytes);
    error("blocks_error", &SamplingError::allocations);
  }
  if (shows_survivors(report_.view)) {
    column("oldest_age_ms", [](const Row& row) { return row.leak.value_or(LeakDetail{}).oldest_age; });
  }
}

void ViewWriter::write_marks() {
  json_.field("mark_count", report_.marks.size());
  const size_t stride = (report_.marks.size() + max_marks - 1) / max_marks;
  json_.key("marks").array([&] {
    for (size_t i = 0; i < report_.marks.size(); i += stride) {
      json_.object([&] {
        json_.field("name", strings_.index_of(report_.marks[i].name));
        json_.field("time_ms", report_.marks[i].time);
        json_.field("events", report_.marks[i].events);
      });
    }
  });
}

void ViewWriter::write_pauses() {
  std::vector<Pause> pauses = report_.pauses;
  std::ranges::sort(pauses, {}, &Pause::from);
  const Duration unseen_gap = (report_.to - report_.from) / pause_resolution;
  json_.key("pauses").array([&] {
    for (size_t next = 0; next < pauses.size();) {
      Pause pause = pauses[next];
      for (++next; next < pauses.size() && pauses[next].from - pause.to <= unseen_gap; ++next) {
        pause.to = std::max(pause.to, pauses[next].to);
      }
      json_.object([&] {
        json_.field("from_ms", pause.from);
        json_.field("to_ms", pause.to);
        json_.field("events", pause.events);
      });
    }
  });
}

void ViewWriter::write_spans() {
  json_.field("span_count", report_.spans.size());
  json_.field("span_cost_ms", report_.span_cost);
  std::vector<const SpanRow*> spans;
  if (report_.has_spans) spans = longest_spans(report_.spans, detail_.spans);
  if (spans.empty()) json_.field("why_empty", why_no_spans(report_));
  json_.key("spans").object([&] {
    const Columns column(json_, spans);
    column("name", [&](const SpanRow* span) { return strings_.index_of(span->name); });
    column("depth", &SpanRow::depth);
    column("calls", &SpanRow::calls);
    column("unfinished_calls", &SpanRow::unfinished_calls);
    column("total_ms", &SpanRow::total);
    column("self_ms", &SpanRow::self);
    column("allocations", &SpanRow::allocations);
    column("self_allocations", &SpanRow::self_allocations);
    column("allocated_bytes", &SpanRow::allocated_bytes);
    column("self_allocated_bytes", &SpanRow::self_allocated_bytes);
    column("instructions", [&](const SpanRow* span) {
      span->instructions ? json_.value(*span->instructions) : json_.null();
    });
  });
}

void ViewWriter::write_cpu() {
  const CpuProfile& cpu = report_.cpu;
  json_.field("samples", cpu.samples);
  if (cpu.samples == 0) json_.field("why_empty", why_no_samples(report_));
  json_.field("requested_hz", cpu.requested_hz);
  json_.field("achieved_hz", cpu.achieved_hz());
  json_.field("cpu_ms", cpu.cpu_time);
  json_.key("rows").object([&] {
    const Columns column(json_, cpu.rows);
    column("name", [&](const CpuRow& row) { return strings_.index_of(shown_name_of(row)); });
    column("is_other", &CpuRow::is_other);
    column("running", &CpuRow::running);
    column("waiting", &CpuRow::waiting);
  });
  write_sample_stacks();
}

}  // namespace memlog::html
