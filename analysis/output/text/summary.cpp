// The top of the text report.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "base/certainty.h"
#include "base/units.h"
#include "output/text/sections.h"
#include "output/text/snapshots.h"
#include "output/wording.h"
#include "views/table.h"

namespace memlog {
namespace {

std::vector<std::string> facts_about_run(const Screen& screen, const Report& report) {
  std::set<std::string> allocators;
  const uint64_t pids = count_pids(report.processes);
  std::set<std::pair<uint32_t, uint32_t>> tids;
  for (const Process& process : report.processes) {
    if (!process.allocator.empty()) allocators.insert(screen.safe(process.allocator));
    for (const Thread& thread : process.threads) tids.emplace(process.pid_namespace, thread.tid);
  }
  const std::string duration = duration_text(report);
  std::vector<std::string> facts{report.still_running ? "running for " + duration : "ran " + duration};
  if (const std::string ending = ending_of(report); !ending.empty()) facts.push_back(screen.alarming(ending));
  if (is_from_nit(report)) facts.emplace_back("Nit log");
  allocators.erase("nit");
  if (!allocators.empty()) facts.push_back(fmt::format("{} malloc", fmt::join(allocators, " and ")));
  if (pids > 1) facts.push_back(format_count_of(pids, "process", "processes"));
  // A folded past doesn't count the threads that it merges.
  const bool knows_threads = report.detail_from == Duration{} ||
                             std::ranges::none_of(tids, [](const auto& tid) { return tid.second == 0; });
  if (tids.size() > pids && knows_threads) facts.push_back(format_count_of(tids.size(), "thread"));
  if (!report.complete && !report.still_running) facts.push_back(screen.alarming("incomplete"));
  return facts;
}

std::vector<std::string> facts_about_question(const Screen& screen, const OutputJob& job) {
  std::vector<std::string> facts;
  if (job.query.from || job.query.to) {
    facts.push_back(
        fmt::format("from {} to {}", format_duration(job.report.from), format_duration(job.report.to)));
  }
  if (const std::optional<Moment>& since = job.query.since) {
    const auto* time = std::get_if<Duration>(&*since);
    facts.push_back("only blocks from " +
                    (time != nullptr ? format_duration(*time) : screen.safe(std::get<std::string>(*since))) +
                    " on");
  }
  const auto add_filter = [&](const char* kind, const std::vector<std::string>& patterns) {
    if (!patterns.empty())
      facts.push_back(screen.safe(fmt::format("only {} {}", kind, fmt::join(patterns, " or "))));
  };
  add_filter("tag", job.query.tags);
  add_filter("process", job.query.processes);
  add_filter("thread", job.query.threads);
  return facts;
}

class SummaryLines {
 public:
  SummaryLines(Screen& screen, const OutputJob& job)
      : screen_(screen),
        report_(job.report),
        query_(job.query),
        usage_(job.report.total.usage),
        error_(job.report.total.error.value_or(SamplingError{})),
        certainty_(certainty_of(job.report)) {}

  void write() {
    if (shows_survivors(report_.view)) {
      write_leaked();
    } else {
      write_peaks();
      if (!certainty_.is_untraced) write_usage();
    }
    if (certainty_.is_estimate) {
      say("sampled", fmt::format("one allocation per {}: ~ marks estimates, {} one standard error",
                                 format_bytes(report_.sample_bytes), screen_.glyphs().plus_minus));
    }
    write_caveats(screen_, report_);
  }

 private:
  void say(std::string_view label, std::string_view text) {
    screen_.paragraph(summary_label(screen_, label), text);
  }

  [[nodiscard]] std::string with_error(const std::string& figure, uint64_t value, double error) const {
    if (!certainty_.is_estimate) return figure;
    return fmt::format("~{} {}{}", figure, screen_.glyphs().plus_minus,
                       format_share(error, static_cast<double>(value)));
  }

  [[nodiscard]] std::string bytes(uint64_t value, double error) const {
    return with_error(format_bytes(value), value, error);
  }

  /// What to say of a zero that is no fact about the whole program, or nothing.
  [[nodiscard]] std::string zero(uint64_t value, const Certainty& certainty) const {
    if (value != 0) return "";
    const bool is_filtered =
        !query_.tags.empty() || !query_.processes.empty() || !query_.threads.empty() || query_.since;
    const std::string word(certainty.zero());
    return word.empty() && is_filtered && report_.rows.empty() ? "none within the filters" : word;
  }

  [[nodiscard]] std::string live() const {
    if (std::string word = zero(usage_.live_blocks, certainty_); !word.empty()) return word;
    return bytes(usage_.live_bytes, error_.live_bytes) + " in " +
           certainty_.about(format_count_of(usage_.live_blocks, unit()));
  }

  [[nodiscard]] std::string unit() const { return std::string(kind_of(report_.view).unit); }

  [[nodiscard]] std::string peak_of(View view, uint64_t peak_bytes) const {
    const Certainty certainty = certainty_of(report_, view);
    const std::string name = memory_name(view) + ' ';
    if (certainty.is_untraced) return name + screen_.alarming(certainty.zero());
    if (peak_bytes == 0) {
      const std::string word = zero(0, certainty);
      return name + (word.empty() ? format_bytes(0) : word);
    }
    const std::string start = certainty.has_gaps ? "recorded " + name : name;
    if (view != report_.view) return start + certainty.bytes(peak_bytes);
    return fmt::format("{}{} at {}", start, screen_.bold(bytes(peak_bytes, error_.peak_bytes)),
                       format_duration(report_.total.peak_time));
  }

  void write_peaks() {
    std::vector<std::string> peaks;
    if (report_.view == View::pools) peaks.push_back(peak_of(View::pools, usage_.peak_bytes));
    if (!report_.frees_unrecorded) peaks.push_back(peak_of(View::heap, report_.peak_heap_bytes));
    // Nit's logs know neither mappings nor RSS.
    if (report_.view == View::mapped || report_.peak_mapped_bytes != 0 || report_.peak_rss_bytes != 0) {
      peaks.push_back(peak_of(View::mapped, report_.peak_mapped_bytes));
    }
    if (const std::string rss = peak_rss_text(report_); !rss.empty()) peaks.push_back("RSS " + rss);
    // With one process, it differs from RSS only by the libraries that other programs use too.
    if (report_.peak_pss_bytes && *report_.peak_pss_bytes < report_.peak_rss_bytes &&
        count_pids(report_.processes) > 1)
      peaks.push_back("PSS " + format_bytes(*report_.peak_pss_bytes));
    screen_.list(summary_label(screen_, "peak"), peaks);
  }

  void write_usage() {
    std::vector<std::string> allocated{zero(usage_.allocations, certainty_)};
    if (allocated.front().empty()) {
      allocated.front() =
          bytes(usage_.allocated_bytes, error_.allocated_bytes) + " in " +
          with_error(format_count_of(usage_.allocations, unit()), usage_.allocations, error_.allocations);
    }
    if (usage_.temporary != 0) {
      allocated.push_back(
          format_share(static_cast<double>(usage_.temporary), static_cast<double>(usage_.allocations)) +
          " temporary");
    }
    screen_.list(summary_label(screen_, "allocated"), allocated);
    if (certainty_.lacks_frees) return;
    std::vector<std::string> at_end{live()};
    if (report_.end_rss_bytes)
      at_end.push_back((report_.still_running ? "RSS now " : "RSS at end ") +
                       format_bytes(*report_.end_rss_bytes));
    screen_.list(summary_label(screen_, live_label(report_)), at_end);
    if (query_.from || query_.to) {
      const std::string word = zero(usage_.peak_bytes, certainty_);
      say("growth", word.empty() ? certainty_.about(format_signed_bytes(usage_.growth_bytes)) : word);
    }
  }

  void write_leaked() {
    if (certainty_.is_untraced)
      return say("leaks", "unknown: the heap was " + screen_.alarming("not traced"));
    if (certainty_.lacks_frees) return say("leaks", "unknown");
    std::vector<std::string> facts{screen_.bold(live())};
    if (report_.suppressed_blocks != 0) {
      facts.push_back(fmt::format("{} in {} suppressed",
                                  certainty_.about(format_bytes(report_.suppressed_bytes)),
                                  certainty_.about(format_count_of(report_.suppressed_blocks, "block"))));
    }
    const std::string label = live_label(report_);
    screen_.list(summary_label(screen_, label), facts);
    if (usage_.live_blocks == 0) return;
    say("", label == never_freed
                ? "\"Never freed\" is not \"unreachable\": the program may have used these blocks to its end."
                : "These need not be leaks: the log doesn't show the run through to a normal end.");
    write_snapshot_notes(screen_, report_);
  }

  Screen& screen_;
  const Report& report_;
  const Query& query_;
  const Usage& usage_;
  SamplingError error_;
  Certainty certainty_;
};

}  // namespace

std::string summary_label(const Screen& screen, std::string_view word) {
  constexpr int width = 13;
  return padded_right(screen.dim(word) + ' ', screen.columns() >= 3 * width ? width : 0);
}

void write_caveats(Screen& screen, const Report& report) {
  for (const auto& [label, sentence] : caveats_of(report))
    screen.paragraph(summary_label(screen, label), sentence);
}

void write_heading(Screen& screen, const OutputJob& job) {
  screen.line(screen.bold(screen.safe(title_of(job.report))));
  std::vector<std::string> facts = facts_about_run(screen, job.report);
  std::ranges::move(facts_about_question(screen, job), std::back_inserter(facts));
  screen.list("", facts);
}

void write_totals(Screen& screen, const OutputJob& job) {
  screen.gap();
  SummaryLines(screen, job).write();
}

}  // namespace memlog
