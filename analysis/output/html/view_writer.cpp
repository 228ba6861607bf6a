#include "output/html/view_writer.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "base/names.h"
#include "output/html/call_tree.h"
#include "output/html/stack_list.h"

namespace memlog::html {
namespace {

constexpr size_t max_marks = 500;
/// More than any chart has pixels, so a gap between pauses this much shorter than the run can't be drawn.
constexpr int pause_resolution = 4000;

/// Most rows change in few steps, so a series is written as pairs: steps since the last change, and change.
std::vector<int64_t> changes_of(std::span<const uint64_t> series) {
  std::vector<int64_t> changes;
  uint64_t previous = 0;
  size_t previous_step = 0;
  for (size_t step = 0; step < series.size(); ++step) {
    if (series[step] == previous) continue;
    changes.push_back(static_cast<int64_t>(step - previous_step));
    changes.push_back(static_cast<int64_t>(series[step] - previous));
    previous = series[step];
    previous_step = step;
  }
  return changes;
}

/// In a window, the leaks view has blocks from before it too, which are not among its allocations.
uint64_t counted_blocks(const Usage& usage, View view) {
  return view == View::leaks ? usage.live_blocks : usage.allocations;
}

Weights weights_of(const Usage& usage, View view) {
  return {usage.bytes_at_peak, usage.live_bytes, usage.allocated_bytes, counted_blocks(usage, view)};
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

size_t rows_that_fit(const Report& report, const Detail& detail) {
  size_t changes = 0;
  for (size_t i = 0; i < report.rows.size(); ++i) {
    const Row& row = report.rows[i];
    changes += (changes_of(row.timeline).size() + changes_of(row.event_timeline).size()) / 2;
    if (changes > detail.timeline_changes && !row.is_other) return i;
  }
  return report.rows.size();
}

void ViewWriter::write_memory() {
  json_.field("from_ms", report_.from);
  json_.field("to_ms", report_.to);
  json_.field("interval_ms", report_.interval);
  json_.field("steps", report_.total.timeline.size());
  json_.field("events_per_step", report_.events_per_step);
  json_.field("events", report_.events);
  json_.field("event_steps", report_.total.event_timeline.size());
  json_.field("peak_ms", report_.total.peak_time);
  json_.field("step_peaks", changes_of(report_.total.step_peaks));
  json_.field("event_step_peaks", changes_of(report_.total.event_step_peaks));
  json_.field("rss_timeline", changes_of(report_.rss_timeline));
  json_.field("peak_mapped_bytes", report_.peak_mapped_bytes);
  json_.field("peak_rss_bytes", report_.peak_rss_bytes);
  json_.field("suppressed_bytes", report_.suppressed_bytes);
  // Mappings and pool objects are never sampled.
  const bool is_of_heap = report_.view == View::heap || report_.view == View::leaks;
  json_.field("sample_bytes", is_of_heap ? report_.sample_bytes : 0);
  write_marks();
  write_pauses();
  json_.key("sizes").array([&] {
    for (const SizeClass& size : report_.sizes) {
      json_.value(std::array{size.up_to_bytes, size.allocations, size.allocated_bytes});
    }
  });

  json_.key("total");
  write_row(report_.total);
  json_.key("rows").array([&] {
    for (const Row& row : report_.rows) write_row(row);
  });

  std::vector<WeightedStack> stacks;
  for (uint32_t index = 0; index < report_.rows.size(); ++index) {
    const Row& row = report_.rows[index];
    for (const StackUsage& stack : row.stacks) {
      stacks.push_back({index, stack.frames, weights_of(stack.usage, report_.view)});
    }
    if (row.stacks.empty()) stacks.push_back({index, {}, weights_of(row.usage, report_.view)});
  }
  write_flame(stacks, weight_count);
  write_stacks(stacks, report_.rows.size(), weight_count);
}

void ViewWriter::write_row(const Row& row) {
  json_.object([&] {
    json_.field("name", strings_.index_of(row.name));
    if (row.is_other) json_.field("is_other", true);
    const Usage& usage = row.usage;
    json_.field("usage", std::array{usage.peak_bytes, usage.bytes_at_peak, usage.live_bytes,
                                    usage.live_blocks, usage.allocated_bytes,
                                    counted_blocks(usage, report_.view), usage.temporary, usage.start_bytes});
    if (std::cmp_not_equal(usage.growth_bytes, usage.live_bytes)) json_.field("growth", usage.growth_bytes);
    json_.field("timeline", changes_of(row.timeline));
    if (!row.event_timeline.empty()) json_.field("event_timeline", changes_of(row.event_timeline));
    if (const auto& error = row.error) {
      json_.field("error",
                  std::array{std::llround(error->peak_bytes), std::llround(error->live_bytes),
                             std::llround(error->allocated_bytes), std::llround(error->allocations)});
    }
    if (const auto& leak = row.leak) {
      json_.field("oldest_age_ms", leak->oldest_age);
      json_.field("grows_steadily", leak->grows_steadily);
    }
  });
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
  json_.key("spans").array([&] {
    for (const SpanRow* span : longest_spans(report_.spans, detail_.spans)) {
      json_.array([&] {
        json_.value(strings_.index_of(span->name));
        json_.value(span->depth);
        json_.value(span->calls);
        json_.value(span->unfinished_calls);
        json_.value(span->total);
        json_.value(span->self);
        json_.value(span->allocations);
        json_.value(span->self_allocations);
        json_.value(span->allocated_bytes);
        json_.value(span->self_allocated_bytes);
        if (span->instructions) json_.value(*span->instructions);
      });
    }
  });
}

void ViewWriter::write_cpu() {
  const CpuProfile& cpu = report_.cpu;
  json_.field("by", name_of(report_.by));
  json_.field("samples", cpu.samples);
  json_.field("requested_hz", cpu.requested_hz);
  json_.field("achieved_hz", cpu.achieved_hz());
  json_.field("cpu_ms", cpu.cpu_time);
  std::vector<WeightedStack> stacks;
  json_.key("rows").array([&] {
    for (uint32_t index = 0; index < cpu.rows.size(); ++index) {
      const CpuRow& row = cpu.rows[index];
      json_.object([&] {
        json_.field("name", strings_.index_of(row.name));
        if (row.is_other) json_.field("is_other", true);
        json_.field("running", row.running);
        json_.field("waiting", row.waiting);
      });
      for (const StackUsage& stack : row.stacks) stacks.push_back({index, stack.frames, {stack.cpu_samples}});
      if (row.stacks.empty() && row.running > 0) stacks.push_back({index, {}, {row.running}});
    }
  });
  write_flame(stacks, 1);
  write_stacks(stacks, cpu.rows.size(), 1);
}

void ViewWriter::write_flame(std::span<const WeightedStack> stacks, size_t weights) {
  const CallTree tree = build_call_tree(report_.frames, stacks, detail_.tree_nodes);
  json_.key("flame").object([&] {
    json_.key("nodes").array([&] {
      for (size_t i = 1; i < tree.nodes.size(); ++i) {
        json_.value(i - tree.nodes[i].parent);
        json_.value(strings_.index_of(report_.frames[tree.nodes[i].frame].function));
      }
    });
    json_.key("shares").array([&] {
      uint32_t previous_node = 0;
      for (const CallTree::Share& share : tree.shares) {
        json_.value(share.node - previous_node);
        previous_node = share.node;
        json_.value(share.row);
        json_.value(share.folded ? 1 : 0);
        for (size_t i = 0; i < weights; ++i) json_.value(share.weights[i]);
      }
    });
  });
}

void ViewWriter::write_stacks(std::span<const WeightedStack> stacks, size_t row_count, size_t weights) {
  const StackList list = build_stack_list(stacks, row_count, detail_.tree_nodes);
  std::unordered_map<uint32_t, size_t> place_of_frame;
  std::vector<const Frame*> frames;
  json_.key("stacks").object([&] {
    json_.key("nodes").array([&] {
      for (size_t i = 1; i < list.nodes.size(); ++i) {
        const auto [entry, is_new] = place_of_frame.try_emplace(list.nodes[i].frame, frames.size());
        if (is_new) frames.push_back(&report_.frames[list.nodes[i].frame]);
        json_.value(i - list.nodes[i].caller);
        json_.value(entry->second);
      }
    });
    json_.key("frames").array([&] {
      for (const Frame* frame : frames) {
        const bool has_source = !frame->file.empty();
        const uint64_t flags =
            (has_source ? 1U : 0U) | (frame->inlined ? 2U : 0U) | (frame->wrapper ? 4U : 0U);
        json_.value(strings_.index_of(frame->function));
        json_.value(strings_.index_of(has_source ? frame->file : frame->module));
        json_.value(has_source ? frame->line : frame->offset);
        json_.value(flags);
      }
    });
    json_.key("rows").array([&] {
      for (const StackList::OfRow& row : list.rows) {
        json_.array([&] {
          json_.value(row.ranks);
          for (const StackList::Entry& entry : row.entries) {
            json_.value(entry.node);
            for (size_t i = 0; i < weights; ++i) json_.value(entry.weights[i]);
          }
        });
      }
    });
  });
}

}  // namespace memlog::html
