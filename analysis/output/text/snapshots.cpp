#include "output/text/snapshots.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include <set>
#include "base/units.h"
#include "output/text/sections.h"

namespace memlog {
namespace {

std::string brief_text(const Screen& screen, const SnapshotEntry& entry) {
  return fmt::format("{} ({}) at {}", entry.number, screen.fitted(entry.name, screen.columns() / 3),
                     format_duration(entry.time));
}

/// The first few and the last few of one process's.
void write_others(Screen& screen, const Report& report, uint32_t pid) {
  constexpr size_t most_at_each_end = 3;
  std::vector<std::string> others;
  for (const SnapshotEntry& entry : report.snapshots) {
    if (entry.pid == pid && !entry.shown) others.push_back(brief_text(screen, entry));
  }
  if (others.empty()) return;
  if (others.size() > 2 * most_at_each_end + 1) {
    const size_t left_out = others.size() - 2 * most_at_each_end;
    *others.erase(others.begin() + most_at_each_end, others.end() - most_at_each_end - 1) =
        format_count(left_out) + " more";
  }
  screen.list(summary_label(screen, "for --at"), others);
}

}  // namespace

std::string snapshot_text(const Screen& screen, const SnapshotEntry& entry) {
  return entry.at_exit ? "the snapshot at exit" : "snapshot " + brief_text(screen, entry);
}

void write_snapshot_line(Screen& screen, const Report& report) {
  const auto shown = std::ranges::find_if(report.snapshots, &SnapshotEntry::shown);
  if (shown == report.snapshots.end()) return;
  const auto count = static_cast<size_t>(std::ranges::count_if(report.snapshots, &SnapshotEntry::shown));
  std::string text = shown->at_exit ? "at exit" : brief_text(screen, *shown);
  if (count > 1) {
    const bool all_at_exit = std::ranges::all_of(
        report.snapshots, [](const SnapshotEntry& entry) { return entry.at_exit || !entry.shown; });
    text =
        fmt::format("one {}of each of {} processes", all_at_exit ? "at the exit " : "", format_count(count));
  }
  screen.paragraph(summary_label(screen, "snapshot"), text);
  std::set<uint32_t> shown_pids;
  for (const SnapshotEntry& entry : report.snapshots) {
    if (entry.shown) shown_pids.insert(entry.pid);
  }
  // A forked worker's snapshots are much like its parent's, and a passing child has few.
  const uint32_t pid = std::ranges::max(report.snapshots, {}, [&](const SnapshotEntry& entry) {
                         return shown_pids.contains(entry.pid) ? entry.number : 0;
                       }).pid;
  write_others(screen, report, pid);
}

void write_snapshot_notes(Screen& screen, const Report& report) {
  for (const std::string& note : report.snapshot_notes)
    screen.paragraph(summary_label(screen, ""), screen.safe(note));
}

}  // namespace memlog
