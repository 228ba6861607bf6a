#include "views/parts/snapshot_list.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/units.h"
#include "memlog/analysis/error.h"
#include "views/parts/filter.h"
#include "views/parts/snapshots.h"
#include "views/table.h"

namespace memlog {
namespace {

constexpr std::string_view how_to_take =
    "Run with --snapshot exit (MEMLOG_SNAPSHOT=exit), or with a signal or a period in place of exit.";

std::string missing_snapshot(const Query& query, const Report& report) {
  constexpr size_t most_named = 10;
  if (report.snapshots.empty()) {
    return fmt::format("--at needs a snapshot, and there is none{}. {}",
                       query.to || !query.processes.empty() ? " within the window and the filters" : "",
                       how_to_take);
  }
  std::vector<std::string_view> names;
  uint32_t last_number = 0;
  for (const SnapshotEntry& entry : report.snapshots) {
    if (names.size() < most_named && std::ranges::count(names, entry.name) == 0)
      names.emplace_back(entry.name);
    last_number = std::max(last_number, entry.number);
  }
  const std::string* name = std::get_if<std::string>(&*query.at);
  return fmt::format("no snapshot{} is named '{}': --at takes '{}', a number up to {}, or a time such as 2s",
                     query.to ? " up to the window's end" : "", name != nullptr ? *name : "",
                     fmt::join(names, "', '"), last_number);
}

std::string_view question_of(View view) {
  return view == View::leaks     ? "which blocks are lost"
         : view == View::holders ? "who holds the blocks"
                                 : "which pages are resident";
}

/// What the gaps of the snapshots shown mean for the answers that need pointers.
void note_gaps(uint32_t gaps, Report& report) {
  std::vector<std::string>& notes = report.snapshot_notes;
  const auto has = [&](format::SnapshotGap gap) { return (gaps & gap) != 0; };
  if (has(format::gap_sampled)) {
    notes.emplace_back(
        "A sampled log lacks most blocks, so it can't tell which are lost, who holds them or what their "
        "vtables "
        "say. Run without --sample for those.");
  }
  if (has(format::gap_cut_off))
    notes.push_back(fmt::format("A snapshot is cut off, so it can't tell {}.", question_of(report.view)));
  if (!report.reachability) return;
  if (has(format::gap_unknown_blocks)) {
    notes.emplace_back(
        "The heap has blocks that the log lacks, from before a fork or an attach, or from a pause. They "
        "aren't "
        "judged, and what they or freed memory point to counts as held, so more may be lost than is shown.");
  }
  if (report.reachability->unreached_blocks == 0) return;
  if (has(format::gap_running_thread))
    notes.emplace_back("A thread ran on during the snapshot, so a block that it was moving may look lost.");
  if (has(format::gap_registers)) {
    notes.emplace_back(
        "A sleeping thread's registers could not all be read, so a block that only they hold may look lost.");
  }
  if (report.lost_events)
    notes.emplace_back(
        "The log lacks events. If some came before the snapshot, blocks may look lost that aren't.");
}

/// Empty if none was folded.
std::string folded_note(const ViewContext& context, const Report& report) {
  uint64_t count = 0;
  for (const auto& [process, own_count] : context.snapshots.folded_counts())
    count += context.filter.keeps_process(process) ? own_count : 0;
  if (count == 0) return {};
  return fmt::format("{} from before {} {} gone: --keep has folded that detail.",
                     format_count_of(count, "snapshot", "snapshots"), format_duration(report.detail_from),
                     count == 1 ? "is" : "are");
}

/// Advising a snapshot at exit is no use to someone whose program never got there.
std::string_view advice_for(const ViewContext& context) {
  for (size_t index = 0; index < context.catalog.processes.size(); ++index) {
    const auto process = static_cast<ProcessId>(index);
    if (context.filter.keeps_process(process) && context.catalog.processes[process].ended == Ending::exit)
      return how_to_take;
  }
  return "The program didn't exit by itself, so take one while it runs: run with --snapshot USR1 "
         "(MEMLOG_SNAPSHOT=USR1) and send it that signal, or give a period such as 30s.";
}

void add_notes(const ViewContext& context, uint32_t gaps, Report& report) {
  std::vector<std::string>& notes = report.snapshot_notes;
  if (std::ranges::none_of(report.snapshots, &SnapshotEntry::shown)) {
    const std::string_view question = question_of(report.view);
    notes.push_back(
        report.still_running
            ? fmt::format("There is no snapshot yet to tell {}. memlog --pid PID --snapshot now takes one.",
                          question)
            : fmt::format("There is no snapshot to tell {}. {}", question, advice_for(context)));
    return;
  }
  if (report.view == View::resident) return;
  note_gaps(gaps, report);
  if (const uint32_t count = report.reachability ? report.reachability->unjudged_processes : 0; count != 0) {
    notes.push_back(fmt::format("{} no snapshot to tell {}.",
                                format_count_of(count, "process has blocks and", "processes have blocks and"),
                                question_of(report.view)));
  }
}

}  // namespace

SnapshotEntry entry_of(const SnapshotChoice::Known& known, const ProcessInfo& process) {
  return {known.name, known.number, process.pid, known.time, known.at_exit};
}

void list_snapshots(const ViewContext& context, Report& report) {
  const SnapshotChoice& choice = context.snapshots.choice();
  uint32_t gaps = 0;
  for (size_t index = 0; index < context.catalog.processes.size(); ++index) {
    const auto process = static_cast<ProcessId>(index);
    if (!context.filter.keeps_process(process)) continue;
    const SnapshotChoice::Known* shown = choice.choose(process, Snapshots::role_in(report.view));
    if (shown != nullptr) gaps |= shown->gaps;
    for (const SnapshotChoice::Known& known : choice.known(process)) {
      // Whether a pass meets those depends on the other questions that it answers.
      if (known.phase == SnapshotChoice::Phase::after_window && !shows_survivors(report.view)) break;
      report.snapshots.emplace_back(entry_of(known, context.catalog.processes[process])).shown =
          &known == shown;
    }
  }
  std::ranges::stable_sort(report.snapshots, {}, &SnapshotEntry::time);
  const std::string folded = folded_note(context, report);
  const Duration* at_time = context.query.at ? std::get_if<Duration>(&*context.query.at) : nullptr;
  const bool may_be_folded = at_time != nullptr ? *at_time < report.detail_from : !choice.chooses_any();
  if (context.query.at && !folded.empty() && may_be_folded)
    throw Error("the log has no snapshot that --at can show. " + folded);
  // A question that a format has added may be of a process that lacks the snapshot.
  if (context.query.at && context.allows_sequel && !report.still_running && !choice.chooses_any())
    throw Error(missing_snapshot(context.query, report));
  if (!reads_snapshots(report.view)) return;
  if (!folded.empty()) report.snapshot_notes.push_back(folded);
  if (folded.empty() || !report.snapshots.empty()) add_notes(context, gaps, report);
}

}  // namespace memlog
