#include "query/round.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/shown_name.h"
#include "memlog/analysis/error.h"
#include "views/parts/snapshot_list.h"
#include "views/table.h"

namespace memlog {
namespace {

Pass::Needs needs_of(const std::vector<ViewContext>& questions) {
  Pass::Needs needs;
  for (const ViewContext& question : questions) {
    needs.survivors |= kind_of(question.query.view).needs_survivors;
    needs.churn |= kind_of(question.query.view).hears_churn;
  }
  return needs;
}

Pass::Hearing hearing_of(const ViewContext& question) {
  const ViewKind& view = kind_of(question.query.view);
  return {view.hears_blocks ? std::optional(view.kind) : std::nullopt, view.hears_profile,
          view.needs_survivors, view.hears_churn};
}

std::vector<ModuleBuild> builds_of(const Catalog& catalog) {
  std::vector<ModuleBuild> builds;
  for (const Module& module : catalog.modules) {
    if (module.path.empty() || module.is_script) continue;
    ModuleBuild& build = builds.emplace_back();
    build.name = file_name_of(module.path);
    for (const char byte : module.build_id)
      build.build_id += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  }
  return builds;
}

void describe_logs(const PassSummary& summary, const RunContents& contents, Report& report) {
  report.complete = summary.complete;
  report.lost_events = summary.lost_events;
  report.heap_untraced = summary.heap_untraced;
  report.still_running = summary.still_running;
  report.warnings = summary.warnings;
  report.duration = summary.duration;
  report.has_pools = contents.pools;
  report.has_spans = contents.spans;
  report.has_cpu_samples = contents.cpu_samples;
}

void warn_of_anomalies(uint64_t overwrites, Report& report) {
  if (const uint64_t count = report.total.unmatched_frees; count != 0) {
    report.warnings.push_back(fmt::format("{} {} no block in the log, and no row counts {}", count,
                                          count == 1 ? "free matches" : "frees match",
                                          count == 1 ? "it" : "them"));
  }
  if (overwrites != 0) {
    report.warnings.push_back(
        fmt::format("{} at an address that was still live; the earlier block counts as freed at that moment",
                    overwrites == 1 ? "1 allocation was" : fmt::format("{} allocations were", overwrites)));
  }
  if (report.sample_bytes != 0 && report.sort == SortBy::temporary) {
    report.warnings.emplace_back("a sampled log can't show which blocks were temporary");
  }
}

void warn_of_names(const ViewContext& question, Report& report) {
  const std::vector<std::string> unmatched = question.filter.warnings(report.view);
  report.filter_unmatched |= !unmatched.empty();
  for (const auto& more : {unmatched, question.symbolizer.warnings(), question.attributor.warnings()}) {
    report.warnings.insert(report.warnings.end(), more.begin(), more.end());
  }
  // The tags behind a report by own may lack names that none of its rows needs.
  const auto is_unnamed = [](const auto& row) { return !module_of_unnamed(row.name).empty(); };
  if (report.by == GroupBy::own && std::ranges::none_of(report.rows, is_unnamed) &&
      std::ranges::none_of(report.cpu.rows, is_unnamed))
    std::erase_if(report.warnings,
                  [](const std::string& text) { return text.starts_with(lack_of_symbols_opening); });
}

}  // namespace

Round::Round(const Catalog& catalog, const FoldedPast& past, std::vector<ViewContext> questions)
    : questions_(std::move(questions)),
      past_(past),
      pass_(catalog, past.query(), past.outline(), needs_of(questions_)) {
  for (const ViewContext& question : questions_) {
    for (const MemoryKind kind : memory_kinds) {
      const auto [totals, is_new] = totals_.try_emplace({&question.filter, kind}, question, kind);
      if (is_new) pass_.add(totals->second, question.filter, {kind});
    }
    const ViewKind& view = kind_of(question.query.view);
    if (!view.shows_memory) totals_of(question, view.kind).keep_account();
    const MakeBuilder stand_in = question.question.make_builder;
    builders_.push_back((stand_in != nullptr ? stand_in : view.make_builder)(question));
    builders_.back()->start(totals_of(question, question.kind));
    pass_.add(*builders_.back(), question.filter, hearing_of(question));
  }
}

void Round::add(Sequel& sequel, const ViewContext& question) {
  pass_.add(sequel, question.filter, hearing_of(question));
}

void Round::dismiss(size_t question) {
  pass_.remove(*builders_[question]);
  builders_[question].reset();
}

Totals& Round::totals_of(const ViewContext& question, MemoryKind kind) {
  return totals_.at({&question.filter, kind});
}

Report Round::report(size_t index, const PassSummary& summary) {
  const ViewContext& question = questions_[index];
  Totals& totals = totals_of(question, question.kind);
  Report report;
  report.view = question.query.view;
  report.by = question.query.by;
  report.sort = question.query.sort;
  report.total.name = "total";
  report.modules = builds_of(question.catalog);
  report.peak_heap_bytes = totals_of(question, MemoryKind::heap).peak_bytes();
  report.peak_mapped_bytes = totals_of(question, MemoryKind::mapped).peak_bytes();
  describe_logs(summary, pass_.heap().contents(), report);
  totals.describe_run(report);
  describe_processes(question, totals, report);

  const bool has_opened = !pass_.window().is_ahead();
  if (!has_opened || !shows_memory(report.view)) totals.describe_memory(report);
  if (has_opened) builders_[index]->fill(pass_.heap(), totals, report);
  past_.describe(question.query, report);
  list_snapshots(question, report);
  warn_of_anomalies(totals.overwrites(), report);
  warn_of_names(question, report);
  return report;
}

void Round::describe_processes(const ViewContext& question, const Totals& totals, Report& report) const {
  const Catalog& catalog = question.catalog;
  std::vector<std::vector<Thread>> threads(catalog.processes.size());
  for (size_t index = 0; index < catalog.threads.size(); ++index) {
    const auto id = static_cast<ThreadId>(index);
    const ThreadInfo& thread = catalog.threads[id];
    if (question.filter.keeps_thread(id))
      threads[index_of(thread.process)].push_back({thread.tid, thread.name});
  }
  for (size_t index = 0; index < catalog.processes.size(); ++index) {
    const auto id = static_cast<ProcessId>(index);
    if (!question.filter.keeps_process(id)) continue;
    const ProcessInfo& info = catalog.processes[id];
    const ProcessHistory history = pass_.heap().history(id);
    Process& process = report.processes.emplace_back();
    process.pid = info.pid;
    process.parent = info.parent_pid;
    process.command = info.command;
    process.allocator = info.allocator;
    process.ended = info.ended;
    process.forked = info.forked;
    process.attached = info.attached && !info.forked;
    process.merged_count = info.merged_count;
    process.pid_namespace = info.pid_namespace;
    if (info.has_exit_status) process.exit_status = info.exit_status;
    if (info.signal != 0) process.signal = info.signal;
    process.start = history.start;
    process.end = history.end.value_or(report.duration);
    process.threads = std::move(threads[index]);
    totals.describe_process(id, process);
    if (const std::optional<uint64_t> rss_bytes = totals.last_rss_bytes_of(id);
        rss_bytes && !past_.has_ended(process)) {
      const auto last_bytes = [&](MemoryKind kind) {
        return totals_.at({&question.filter, kind}).last_bytes_of(id);
      };
      process.last_reading = {*rss_bytes, last_bytes(MemoryKind::heap), last_bytes(MemoryKind::mapped)};
    }
    report.frees_unrecorded |= history.allocates_by_tag && !history.frees_by_tag;
    if (question.query.since && history.frees_by_tag)
      throw Error("--since must know which block each free ends, and a Nit log doesn't say");
  }
}

}  // namespace memlog
