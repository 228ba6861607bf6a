// Massif's text, for ms_print and massif-visualizer: a snapshot for each step, and one for the peak.
// The first level of every tree is the report's rows, since massif-visualizer charts that level over time.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/escape.h"
#include "base/names.h"
#include "output/export_support.h"
#include "output/wording.h"
#include "views/table.h"

namespace memlog {
namespace {

/// Massif's own default is 100 snapshots with a tree in every tenth.
constexpr size_t max_detailed_snapshots = 50;
/// Callers that hold less than this part of the peak are summed. ms_print shows down to a hundredth.
constexpr uint64_t threshold_divisor = 1000;

/// ms_print drops the rest of a line from a `#` on, and lambdas have one in their names.
std::string line_text(std::string_view text) {
  std::string line;
  for (const char c : printable(text)) c == '#' ? line += "\uff03" : line += c;
  return line;
}

struct Branch {
  std::string label;
  uint64_t bytes = 0;
  std::vector<Branch> children{};
};

struct Callers {
  std::span<const uint32_t> frames;  ///< Innermost first.
  uint64_t bytes = 0;
};

class MassifWriter {
 public:
  MassifWriter(const Report& report, std::ostream& out) : report_(report), out_(out) {}

  void write() {
    write_header();
    const Total& total = report_.total;
    const size_t steps = total.timeline.size();
    const size_t steps_per_tree = steps / max_detailed_snapshots + 1;
    if (report_.from == Duration::zero()) write_snapshot(Duration::zero(), 0, "empty");
    bool peak_is_written = false;
    for (size_t step = 0; step < steps; ++step) {
      const Duration end =
          std::min(report_.from + report_.interval * static_cast<int64_t>(step + 1), report_.to);
      const bool is_last = step + 1 == steps;
      if (!peak_is_written && (total.peak_time < end || is_last)) {
        write_peak();
        peak_is_written = true;
      }
      const bool detailed = total.timeline[step] > 0 && ((step + 1) % steps_per_tree == 0 || is_last);
      write_snapshot(end, total.timeline[step], detailed ? "detailed" : "empty");
      if (detailed) write_step_tree(step);
    }
    if (!peak_is_written) write_peak();
  }

 private:
  void write_header() {
    std::string note;
    if (has_folded_stacks(report_)) note.append(". ").append(folding_note);
    out_ << fmt::format("desc: memlog-report --view {} --by {}{}\ncmd: {}\ntime_unit: ms\n",
                        name_of(report_.view), name_of(report_.by), note, line_text(title_of(report_)));
  }

  void write_snapshot(Duration time, uint64_t bytes, std::string_view tree_kind) {
    out_ << fmt::format(
        "#-----------\nsnapshot={}\n#-----------\ntime={}\nmem_heap_B={}\nmem_heap_extra_B=0\nmem_stacks_B="
        "0\n"
        "heap_tree={}\n",
        snapshot_count_++, std::chrono::duration_cast<std::chrono::milliseconds>(time).count(), bytes,
        tree_kind);
  }

  void write_step_tree(size_t step) {
    std::vector<Branch> rows;
    for (const Row& row : report_.rows) {
      if (step < row.timeline.size() && row.timeline[step] > 0)
        rows.push_back({row_label(row), row.timeline[step]});
    }
    write_tree(report_.total.timeline[step], std::move(rows));
  }

  void write_peak() {
    std::vector<Branch> rows;
    for (const Row& row : report_.rows) {
      if (row.usage.bytes_at_peak == 0) continue;
      std::vector<Callers> stacks;
      for (const StackUsage& stack : row.stacks) {
        if (stack.usage.bytes_at_peak > 0)
          stacks.push_back({past_wrappers(report_, stack), stack.usage.bytes_at_peak});
      }
      rows.push_back({row_label(row), row.usage.bytes_at_peak, callers_of(stacks)});
    }
    write_snapshot(report_.total.peak_time, report_.total.usage.peak_bytes, "peak");
    write_tree(report_.total.usage.peak_bytes, std::move(rows));
  }

  /// Recurses once for each frame of a stack.
  [[nodiscard]] std::vector<Branch> callers_of(const std::vector<Callers>& stacks) const {
    std::map<std::string, std::vector<Callers>> by_label;
    for (const Callers& stack : stacks) {
      if (stack.frames.empty()) continue;
      by_label[frame_label(report_.frames[stack.frames.front()])].push_back(
          {stack.frames.subspan(1), stack.bytes});
    }
    std::vector<Branch> nodes;
    size_t small_count = 0;
    uint64_t small_bytes = 0;
    for (const auto& [label, outer] : by_label) {
      uint64_t bytes = 0;
      for (const Callers& stack : outer) bytes += stack.bytes;
      if (bytes >= report_.total.usage.peak_bytes / threshold_divisor) {
        nodes.push_back({label, bytes, callers_of(outer)});
      } else {
        ++small_count;
        small_bytes += bytes;
      }
    }
    if (small_count > 0) {
      nodes.push_back({fmt::format("in {} {} below massif's threshold ({:.2f}%)", small_count,
                                   small_count == 1 ? "place," : "places, all", 100.0 / threshold_divisor),
                       small_bytes});
    }
    return nodes;
  }

  static std::string row_label(const Row& row) { return "0x0: " + line_text(row.name); }

  static std::string frame_label(const Frame& frame) {
    const std::string place =
        frame.file.empty() ? "in " + frame.module
                           : fmt::format("{}:{}", frame.file.substr(frame.file.rfind('/') + 1), frame.line);
    return line_text(fmt::format("0x{:X}: {}{} ({})", frame.offset, frame.function,
                                 frame.folded ? " [folded]" : "", place));
  }

  void write_tree(uint64_t bytes, std::vector<Branch> rows) {
    Branch root{kind_of(report_.view).kind == MemoryKind::mapped
                    ? "(page allocation syscalls) mmap/mremap/brk, --alloc-fns, etc."
                    : "(heap allocation functions) malloc/new/new[], --alloc-fns, etc.",
                bytes, std::move(rows)};
    write_node(root, 0);
  }

  void write_node(Branch& node, size_t depth) {
    out_ << fmt::format("{:{}}n{}: {} {}\n", "", depth, node.children.size(), node.bytes, node.label);
    std::ranges::stable_sort(node.children, std::greater{}, &Branch::bytes);
    for (Branch& child : node.children) write_node(child, depth + 1);
  }

  const Report& report_;
  std::ostream& out_;
  size_t snapshot_count_ = 0;
};

}  // namespace

void write_massif(const OutputJob& job, std::ostream& out) {
  require_view(job, "massif", shows_timelines);
  MassifWriter(job.report, out).write();
}

}  // namespace memlog
