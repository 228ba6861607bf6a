// The top of the text report.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "base/units.h"
#include "output/text/sections.h"
#include "output/wording.h"

namespace memlog {
namespace {

std::vector<std::string> facts_about_run(const Screen& screen, const Report& report) {
  std::set<std::string> allocators;
  std::set<uint32_t> pids;
  std::set<uint32_t> tids;
  for (const Process& process : report.processes) {
    if (!process.allocator.empty()) allocators.insert(screen.safe(process.allocator));
    pids.insert(process.pid);
    for (const Thread& thread : process.threads) tids.insert(thread.tid);
  }
  const std::string duration = format_duration(report.duration);
  std::vector<std::string> facts{report.still_running ? "running for " + duration : "ran " + duration};
  if (is_from_nit(report)) facts.emplace_back("Nit log");
  allocators.erase("nit");
  if (!allocators.empty()) facts.push_back(fmt::format("{} malloc", fmt::join(allocators, " and ")));
  if (pids.size() > 1) facts.push_back(format_count_of(pids.size(), "process", "processes"));
  if (tids.size() > pids.size()) facts.push_back(format_count_of(tids.size(), "thread"));
  if (!report.complete && !report.still_running) facts.push_back(screen.alarming("incomplete"));
  return facts;
}

std::vector<std::string> facts_about_question(const Screen& screen, const OutputJob& job) {
  std::vector<std::string> facts;
  if (job.query.from || job.query.to) {
    facts.push_back(
        fmt::format("from {} to {}", format_duration(job.report.from), format_duration(job.report.to)));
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

class Totals {
 public:
  Totals(Screen& screen, const OutputJob& job)
      : screen_(screen),
        report_(job.report),
        query_(job.query),
        usage_(job.report.total.usage),
        error_(job.report.total.error.value_or(SamplingError{})) {}

  void write() {
    if (report_.view == View::leaks) {
      write_leaked();
    } else {
      write_peaks();
      if (report_.view != View::heap || !heap_is_unknown(report_)) write_usage();
    }
    if (is_estimated(report_)) {
      say("sampled", fmt::format("one allocation per {}: ~ marks estimates, {} one standard error",
                                 format_bytes(report_.sample_bytes), screen_.glyphs().plus_minus));
    }
  }

 private:
  void say(std::string_view label, std::string_view text) {
    screen_.paragraph(summary_label(screen_, label), text);
  }

  [[nodiscard]] std::string with_error(const std::string& figure, uint64_t value, double error) const {
    if (!is_estimated(report_)) return figure;
    if (value == 0) return '~' + figure;
    return fmt::format("~{} {}{}", figure, screen_.glyphs().plus_minus,
                       format_share(error, static_cast<double>(value)));
  }

  [[nodiscard]] std::string bytes(uint64_t value, double error) const {
    return with_error(format_bytes(value), value, error);
  }

  [[nodiscard]] std::string live() const {
    return fmt::format("{} in {}{}", bytes(usage_.live_bytes, error_.live_bytes),
                       is_estimated(report_) ? "~" : "", format_count_of(usage_.live_blocks, unit()));
  }

  [[nodiscard]] const char* unit() const {
    return report_.view == View::mapped ? "mapping" : report_.view == View::pools ? "object" : "block";
  }

  void write_peaks() {
    const std::string own = fmt::format("{} {} at {}", memory_name(report_.view),
                                        screen_.bold(bytes(usage_.peak_bytes, error_.peak_bytes)),
                                        format_duration(report_.total.peak_time));
    std::vector<std::string> peaks;
    if (report_.view == View::pools) peaks.push_back(own);
    if (heap_is_unknown(report_)) {
      peaks.push_back("heap " + screen_.alarming("not traced"));
    } else if (report_.view == View::heap) {
      peaks.push_back(own);
    } else {
      peaks.push_back((report_.sample_bytes != 0 ? "heap ~" : "heap ") +
                      format_bytes(report_.peak_heap_bytes));
    }
    // Nit's logs know neither mappings nor RSS.
    if (report_.view == View::mapped) {
      peaks.push_back(own);
    } else if (report_.peak_mapped_bytes != 0 || report_.peak_rss_bytes != 0) {
      peaks.push_back("mapped " + format_bytes(report_.peak_mapped_bytes));
    }
    if (report_.peak_rss_bytes != 0) peaks.push_back("RSS " + format_bytes(report_.peak_rss_bytes));
    screen_.list(summary_label(screen_, "peak"), peaks);
  }

  void write_usage() {
    std::vector<std::string> allocated{fmt::format(
        "{} in {}", bytes(usage_.allocated_bytes, error_.allocated_bytes),
        with_error(format_count_of(usage_.allocations, unit()), usage_.allocations, error_.allocations))};
    if (usage_.temporary != 0) {
      allocated.push_back(
          format_share(static_cast<double>(usage_.temporary), static_cast<double>(usage_.allocations)) +
          " temporary");
    }
    screen_.list(summary_label(screen_, "allocated"), allocated);
    say(live_label(report_, query_), live());
    if (query_.from || query_.to) say("growth", format_signed_bytes(usage_.growth_bytes));
  }

  void write_leaked() {
    if (heap_is_unknown(report_))
      return say("never freed", "unknown: the heap was " + screen_.alarming("not traced"));
    std::vector<std::string> facts{screen_.bold(live())};
    if (report_.suppressed_blocks != 0) {
      facts.push_back(fmt::format("{} in {} suppressed", format_bytes(report_.suppressed_bytes),
                                  format_count_of(report_.suppressed_blocks, "block")));
    }
    screen_.list(summary_label(screen_, "never freed"), facts);
    if (usage_.live_blocks == 0) return;
    say("", "\"Never freed\" is not \"unreachable\": the program may have used these blocks to its end.");
  }

  Screen& screen_;
  const Report& report_;
  const Query& query_;
  const Usage& usage_;
  SamplingError error_;
};

}  // namespace

std::string summary_label(const Screen& screen, std::string_view word) {
  constexpr int width = 13;
  return padded_right(screen.dim(word) + ' ', screen.columns() >= 3 * width ? width : 0);
}

std::string live_label(const Report& report, const Query& query) {
  if (query.to && report.to < report.duration) return "live at end";
  return report.still_running ? "live now" : "never freed";
}

void write_heading(Screen& screen, const OutputJob& job) {
  screen.line(screen.bold(screen.safe(title_of(job.report))));
  std::vector<std::string> facts = facts_about_run(screen, job.report);
  std::ranges::move(facts_about_question(screen, job), std::back_inserter(facts));
  screen.list("", facts);
}

void write_totals(Screen& screen, const OutputJob& job) {
  screen.gap();
  Totals(screen, job).write();
}

}  // namespace memlog
