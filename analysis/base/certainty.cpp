#include "base/certainty.h"

#include <algorithm>

#include "base/units.h"

namespace memlog {
namespace {

constexpr std::string_view none_sampled = "none sampled";

/// Whether the first process was denied its chance to free what it held.
bool was_cut_short(const Report& report) {
  return std::ranges::any_of(report.processes, [&](const Process& process) {
    const Process& first = report.processes.front();
    return process.pid == first.pid && process.pid_namespace == first.pid_namespace &&
           (process.signal || process.ended == Ending::detached || !end_is_known(process));
  });
}

/// A report that is incomplete though every process in it has its end lacks a whole program.
bool lacks_a_program(const Report& report) {
  return !report.complete && !report.still_running &&
         std::ranges::count(report.processes, Ending::unknown, &Process::ended) == 0;
}

}  // namespace

std::string_view Certainty::zero() const {
  if (is_untraced) return "not traced";
  if (has_gaps) return "none recorded";
  return is_estimate ? none_sampled : "";
}

std::string Certainty::spell(uint64_t value, const std::string& figure) const {
  return is_estimate && value == 0 ? std::string(none_sampled) : about(figure);
}

std::string Certainty::bytes(uint64_t value) const { return spell(value, format_bytes(value)); }

std::string Certainty::short_count(uint64_t value) const { return spell(value, format_short_count(value)); }

Certainty certainty_of(const Report& report, View view) {
  // Mappings and pool objects are never sampled, and don't pass through the allocator.
  const bool is_heap = view != View::mapped && view != View::pools;
  return {.is_estimate = is_heap && report.sample_bytes != 0,
          .is_untraced = is_heap && report.heap_untraced && report.peak_heap_bytes == 0,
          .has_gaps = report.was_paused || report.lost_events || lacks_a_program(report) ||
                      (is_heap && report.heap_untraced),
          .lacks_frees = is_heap && report.frees_unrecorded};
}

std::string live_label(const Report& report) {
  if (report.view == View::holders) return "retained";
  // The leaks view looks past its window's end.
  if (report.to < report.duration && report.view != View::leaks) return "live at end";
  if (report.still_running) return "live now";
  if (was_cut_short(report) || (report.lost_events && !report.heap_untraced)) return "live at end";
  return std::string(never_freed);
}

std::string duration_text(const Report& report) {
  const bool is_bound = !report.still_running && !std::ranges::all_of(report.processes, end_is_known);
  return (is_bound ? "at least " : "") + format_duration(report.duration);
}

bool end_is_known(const Process& process) {
  return process.ended != Ending::unknown || process.signal || process.exit_status;
}

std::vector<bool> steps_with_rss(const Report& report) {
  std::vector<bool> is_known;
  auto stretch = report.rss_unknown.begin();
  for (Duration end = report.from; is_known.size() < report.rss_timeline.size();) {
    end = std::min(end + report.interval, report.to);
    while (stretch != report.rss_unknown.end() && stretch->to < end) ++stretch;
    is_known.push_back(stretch == report.rss_unknown.end() || end <= stretch->from);
  }
  return is_known;
}

std::string peak_rss_text(const Report& report) {
  if (report.peak_rss_bytes == 0) return report.rss_unknown.empty() ? "" : "unknown";
  return (report.peak_rss_is_partial ? "at least " : "") + format_bytes(report.peak_rss_bytes);
}

std::vector<Caveat> caveats_of(const Report& report) {
  std::vector<Caveat> caveats;
  if (certainty_of(report).lacks_frees) {
    caveats.push_back(
        {"no frees",
         "The Nit log records no frees, so it shows bytes allocated so far, not what the program held."});
  }
  if (report.was_paused) {
    caveats.push_back(
        {"paused", "Recording was paused, and what the program did meanwhile is in no figure."});
  }
  if (std::ranges::any_of(report.processes, &Process::attached)) {
    caveats.push_back({"attached",
                       "The process was already running. What it allocated before is unknown, and is in no "
                       "figure but RSS."});
  }
  return caveats;
}

}  // namespace memlog
