// Folded stacks, for flame graph tools: `outer;inner;innermost WEIGHT`, one stack to a line.
#include <algorithm>
#include <map>

#include "base/escape.h"
#include "output/export_support.h"
#include "views/table.h"

namespace memlog {
namespace {

using Weights = std::map<std::string, uint64_t>;

std::string frame_text(std::string_view name) {
  std::string text = printable(name);
  std::ranges::replace(text, ';', ':');
  // flamegraph.pl takes a line that ends in two numbers for the difference of two profiles.
  const size_t before_number = text.find_last_not_of("0123456789.");
  if (before_number != std::string::npos && text[before_number] == ' ') text[before_number] = '_';
  return text;
}

uint64_t weight_of(const Usage& usage, const Report& report) {
  if (report.view == View::resident) return usage.resident.resident_bytes + usage.resident.pinned_bytes;
  switch (report.sort) {
    case SortBy::churn: return usage.churn.short_lived + usage.churn.growth_steps;
    // Stacks peak at different times, so only their shares of the total's peak add up.
    case SortBy::peak:
    case SortBy::at_peak: return shows_survivors(report.view) ? usage.live_bytes : usage.bytes_at_peak;
    case SortBy::allocated: return usage.allocated_bytes;
    case SortBy::count: return usage.allocations;
    case SortBy::live: return usage.live_bytes;
    case SortBy::growth: return static_cast<uint64_t>(std::max<int64_t>(usage.growth_bytes, 0));
    case SortBy::temporary: return usage.temporary;
  }
  return 0;
}

uint64_t weight_of(const SpanRow& span, SortBy sort) {
  if (sort == SortBy::allocated) return span.self_allocated_bytes;
  return sort == SortBy::count ? span.self_allocations : static_cast<uint64_t>(span.self.count());
}

class StackFolder {
 public:
  StackFolder(const Report& report, Weights& weights) : report_(report), weights_(weights) {
    for (const Frame& frame : report.frames) {
      texts_.push_back(frame_text(frame.function) + (frame.folded ? " (folded)" : ""));
    }
  }

  /// A row that is not one of the stack's functions, such as a scope or a thread, becomes its root.
  void add(const std::string& row, const StackUsage& stack, uint64_t weight, std::string_view prefix = "") {
    if (weight == 0) return;
    const auto is_row = [&](uint32_t frame) { return report_.frames[frame].function == row; };
    std::string line(prefix);
    if (std::ranges::none_of(stack.frames, is_row)) line += frame_text(row) + ';';
    for (auto frame = stack.frames.rbegin(); frame != stack.frames.rend(); ++frame)
      (line += texts_[*frame]) += ';';
    line.pop_back();
    weights_[std::move(line)] += weight;
  }

 private:
  const Report& report_;
  Weights& weights_;
  std::vector<std::string> texts_;
};

}  // namespace

void write_folded(const OutputJob& job, std::ostream& out) {
  const Report& report = job.report;
  Weights weights;
  StackFolder folder(report, weights);
  if (report.view == View::spans) {
    visit_span_paths(report, [&](const SpanRow& span, const std::vector<const SpanRow*>& path) {
      if (weight_of(span, report.sort) == 0) return;
      std::string line;
      for (const SpanRow* step : path) (line += frame_text(step->name)) += ';';
      line.pop_back();
      weights[std::move(line)] += weight_of(span, report.sort);
    });
  } else if (report.view == View::cpu) {
    for (const CpuRow& row : report.cpu.rows) {
      for (const StackUsage& stack : row.stacks) folder.add(row.name, stack, stack.cpu_samples);
    }
  } else {
    for (const Row& row : report.rows) {
      for (const StackUsage& stack : row.stacks) {
        const uint64_t lost_bytes = report.sort == SortBy::live ? stack.usage.unreachable.bytes : 0;
        folder.add(row.name, stack, lost_bytes, "(unreachable);");
        folder.add(row.name, stack, weight_of(stack.usage, report) - lost_bytes);
      }
    }
  }
  for (const auto& [line, weight] : weights) out << line << ' ' << std::to_string(weight) << '\n';
}

}  // namespace memlog
