#include "output/html/page_data.h"

#include <algorithm>
#include <map>

#include "base/certainty.h"
#include "base/names.h"
#include "output/html/comparison_writer.h"
#include "output/html/view_writer.h"
#include "output/wording.h"
#include "text/version.h"
#include "workspace.h"

namespace memlog::html {
namespace {

/// Keeps a compiler's page, with its tens of thousands of deep stacks, at a few megabytes.
constexpr Detail full_detail{.rows = 2000, .timeline_changes = 60'000, .tree_nodes = 40'000, .spans = 5000};
constexpr size_t min_rows = 10;
/// Rows times steps, which is what a question costs in memory.
constexpr size_t max_timeline_values = 4'000'000;
constexpr size_t max_listed_processes = 2000;
constexpr size_t max_command_bytes = 400;

/// Each view of each process is a pass over all the logs, so the larger they are, the fewer get their own.
constexpr size_t min_own_views = 3;
constexpr size_t max_own_views = 32;
constexpr uint64_t log_bytes_to_reread = uint64_t{64} << 20;

Detail divided(const Detail& detail, size_t parts) {
  return {std::max(min_rows, detail.rows / parts), detail.timeline_changes / parts, detail.tree_nodes / parts,
          detail.spans / parts};
}

/// Keeps every row, because folding rows takes another pass.
Detail with_fewer_stacks(Detail detail, size_t parts) {
  detail.tree_nodes /= parts;
  return detail;
}

/// Views name different modules in what is one warning to a reader: `cause; what to do`.
std::string_view advice_of(std::string_view warning) { return warning.substr(warning.rfind(';') + 1); }

std::string command_line(const Process& process) {
  std::string line;
  for (const std::string& word : process.command) line += (line.empty() ? "" : " ") + word;
  if (line.size() <= max_command_bytes) return line;
  size_t end = max_command_bytes;
  const auto is_inside_character = [&] { return (static_cast<unsigned char>(line[end]) & 0xc0) == 0x80; };
  while (end > 0 && is_inside_character()) --end;
  return line.substr(0, end) + "…";
}

class PageData {
 public:
  PageData(const OutputJob& job, std::ostream& out) : job_(job), json_(out) {}

  void write() {
    json_.object([&] {
      json_.field("version", text::version);
      json_.field("complete", job_.report.complete);
      json_.field("duration_ms", job_.report.duration);
      json_.field("duration_text", duration_text(job_.report));
      json_.field("still_running", job_.report.still_running);
      json_.field("ending", ending_of(job_.report));
      json_.field("folding_note", folding_note);
      json_.field("warnings", printable_all(job_.report.warnings));
      write_question();
      json_.key("subjects").array([&] {
        write_subject(std::nullopt, full_detail);
        const std::vector<uint32_t> pids = pids_with_own_views();
        // The largest process is the one that people open, so it gets the most room.
        for (size_t i = 0; i < pids.size(); ++i) {
          write_subject(pids[i],
                        i == 0 ? with_fewer_stacks(full_detail, 3) : divided(full_detail, 3 * pids.size()));
        }
      });
      write_processes();
      if (job_.comparison != nullptr) {
        json_.key("comparison").object([&] { write_comparison(json_, strings_, *job_.comparison); });
      }
      json_.field("strings", strings_.strings());
    });
  }

 private:
  static std::vector<std::string> printable_all(std::vector<std::string> texts) {
    for (std::string& text : texts) text = printable(text);
    return texts;
  }

  void write_question() {
    const Query& query = job_.query;
    json_.key("question").object([&] {
      json_.field("view", name_of(query.view));
      json_.field("by", name_of(query.by));
      json_.field("sort", name_of(query.sort));
      json_.field("is_window", query.from.has_value() || query.to.has_value());
      json_.field("from_ms", job_.report.from);
      json_.field("to_ms", job_.report.to);
      json_.field("tags", printable_all(query.tags));
      json_.field("processes", printable_all(query.processes));
      json_.field("threads", printable_all(query.threads));
    });
  }

  /// Every view of one process, or of all.
  void write_subject(std::optional<uint32_t> pid, const Detail& detail) {
    Query query = job_.query;
    query.stacks_per_row = Query::all_stacks;
    if (pid) query.processes = {std::to_string(*pid)};
    const bool is_whole_run = !pid;

    json_.object([&] {
      if (pid) json_.field("pid", *pid);
      const Report heap = write_memory(query, View::heap, detail);
      if (is_whole_run) {
        processes_ = heap.processes;
        note_sizes(heap);
      }
      if (job_.query.view == View::leaks || (is_whole_run && heap.total.usage.live_blocks > 0)) {
        write_memory(query, View::leaks, with_fewer_stacks(detail, 4));
      }
      if (job_.query.view == View::mapped || heap.peak_mapped_bytes > 0) {
        const Report mapped = write_memory(query, View::mapped, divided(detail, 2));
        if (is_whole_run) note_sizes(mapped);
      }
      if (job_.query.view == View::pools || heap.has_pools)
        write_memory(query, View::pools, divided(detail, 2));
      if (job_.query.view == View::spans || heap.has_spans) write_spans(query, detail);
      if (job_.query.view == View::cpu || heap.has_cpu_samples) write_cpu(query, divided(detail, 4));
    });
  }

  Report write_memory(Query query, View view, const Detail& detail) {
    query.view = view;
    const size_t steps = std::max<size_t>(1, job_.report.total.timeline.size());
    query.top = rows_wanted(std::max(min_rows, std::min(detail.rows, max_timeline_values / steps)));
    const Query& asked = job_.query;
    const bool is_answered = view == asked.view && query.top == asked.top &&
                             query.processes == asked.processes &&
                             query.stacks_per_row == asked.stacks_per_row;
    Report report = is_answered ? job_.report : job_.analysis.report(query);
    // Only the analyzer knows the peak of a sum of rows, so folding more of them takes another pass.
    if (const size_t rows = std::max(min_rows, rows_that_fit(report, detail));
        rows + 1 < report.rows.size()) {
      query.top = rows;
      report = job_.analysis.report(query);
    }
    json_.key(name_of(view)).object([&] {
      write_notes(report);
      ViewWriter(json_, strings_, report, detail).write_memory();
    });
    return report;
  }

  void write_spans(Query query, const Detail& detail) {
    query.view = View::spans;
    query.by = GroupBy::tag;
    query.top = 0;
    query.stacks_per_row = 0;
    const Report report = job_.analysis.report(query);
    json_.key("spans").object([&] {
      write_notes(report);
      ViewWriter(json_, strings_, report, detail).write_spans();
    });
  }

  void write_cpu(Query query, const Detail& detail) {
    query.view = View::cpu;
    query.top = rows_wanted(detail.rows);
    json_.key("cpu").array([&] {
      for (const GroupBy by : {GroupBy::function, GroupBy::tag}) {
        query.by = by;
        const Report report = job_.analysis.report(query);
        json_.object([&] {
          write_notes(report);
          ViewWriter(json_, strings_, report, detail).write_cpu();
        });
      }
    });
  }

  [[nodiscard]] size_t rows_wanted(size_t most) const {
    const size_t top = job_.query.top.value_or(0);
    return top == 0 ? most : std::min(top, most);
  }

  /// The warnings that only this view has.
  void write_notes(const Report& report) {
    const std::vector<std::string>& known = job_.report.warnings;
    json_.key("notes").array([&] {
      for (const std::string& warning : report.warnings) {
        if (std::ranges::count(known, advice_of(warning), advice_of) == 0) json_.value(printable(warning));
      }
    });
  }

  void note_sizes(const Report& report) {
    for (const Process& process : report.processes) {
      uint64_t& size_bytes = size_bytes_by_pid_[process.pid];
      size_bytes = std::max(size_bytes, process.peak_bytes);
    }
  }

  /// Largest first.
  [[nodiscard]] std::vector<uint32_t> pids_with_own_views() const {
    if (size_bytes_by_pid_.size() < 2) return {};
    std::vector<uint32_t> pids;
    pids.reserve(size_bytes_by_pid_.size());
    for (const auto& entry : size_bytes_by_pid_) pids.push_back(entry.first);
    std::stable_sort(pids.begin(), pids.end(), [&](uint32_t a, uint32_t b) { return is_larger(a, b); });
    const uint64_t log_bytes = job_.analysis.workspace().logs().outline().size_bytes;
    const size_t count =
        std::clamp<size_t>(log_bytes_to_reread / (log_bytes + 1), min_own_views, max_own_views);
    pids.resize(std::min(count, pids.size()));
    return pids;
  }

  [[nodiscard]] bool is_larger(uint32_t pid, uint32_t other_pid) const {
    return size_bytes_by_pid_.at(pid) > size_bytes_by_pid_.at(other_pid);
  }

  void write_processes() {
    json_.field("process_count", size_bytes_by_pid_.size());
    json_.field("program_count", processes_.size());
    json_.field("command", processes_.empty() ? "" : printable(command_line(processes_.front())));
    json_.field("allocator", processes_.empty() ? "" : printable(processes_.front().allocator));
    std::stable_sort(processes_.begin(), processes_.end(),
                     [&](const Process& a, const Process& b) { return is_larger(a.pid, b.pid); });
    processes_.resize(std::min(processes_.size(), max_listed_processes));
    json_.key("processes").array([&] {
      for (const Process& process : processes_) {
        json_.object([&] {
          json_.field("pid", process.pid);
          json_.field("parent", process.parent);
          json_.field("command", strings_.index_of(command_line(process)));
          json_.field("ended", name_of(process.ended));
          json_.field("ending", ending_of(process, job_.report));
          json_.field("end_is_known", end_is_known(process));
          json_.field("start_ms", process.start);
          json_.field("end_ms", process.end);
          json_.field("allocations", process.allocations);
          json_.field("peak_bytes", process.peak_bytes);
        });
      }
    });
  }

  const OutputJob& job_;
  JsonWriter json_;
  StringTable strings_;
  std::vector<Process> processes_;
  std::map<uint32_t, uint64_t> size_bytes_by_pid_;  ///< The larger of its heap's peak and its mappings'.
};

}  // namespace

void ask_for_page(Query& query) {
  // A step that the user chose may be too fine for so many rows.
  if (query.interval || query.view == View::spans || query.view == View::cpu) return;
  query.stacks_per_row = Query::all_stacks;
  if (query.top.value_or(0) == 0) query.top = full_detail.rows;
}

void write_page_data(const OutputJob& job, std::ostream& out) { PageData(job, out).write(); }

}  // namespace memlog::html
