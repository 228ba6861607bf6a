#include "cli/gate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "compare/budget.h"
#include "views/table.h"

namespace memlog::cli {
namespace {

void require_all_events(const Snapshot& snapshot) {
  if (!snapshot.lost_events) return;
  throw Error(fmt::format("{}: {}, so the budget can't be judged", snapshot.source,
                          snapshot.heap_untraced ? "a heap was not traced" : "events were lost"));
}

void require_whole_run(const Snapshot& snapshot) {
  if (snapshot.complete) return;
  throw Error(
      fmt::format("{}: the run was not measured whole, so a strict budget can't be judged", snapshot.source));
}

void require_snapshots(const Report& leaks, bool strict) {
  if (leaks.reachability && (!strict || leaks.reachability->unjudged_processes == 0)) return;
  throw Error(fmt::format("{}--max-unreachable can't be judged. {}", leaks.reachability ? "a strict " : "",
                          fmt::join(leaks.snapshot_notes, " ")));
}

/// Null if the report that is shown is of that view.
const Report* ask_for(View view, Query query, Inquiry& inquiry) {
  if (query.view == view) return nullptr;
  query.view = view;
  query.top = 1;
  query.stacks_per_row = 0;
  return &inquiry.ask({.query = std::move(query), .most_replayed_events = 0, .needs_timelines = false})
              .report;
}

}  // namespace

Gate::Gate(Options& options) : options_(options) {
  if (!options.baseline) return;
  baseline_ = read_baseline(*options.baseline, options.query);
  options.query.tag_edition = baseline_->tag_edition;
}

void Gate::ask(Inquiry& inquiry) {
  const Query& query = options_.query;
  // These two judge the report that is shown, if that is of mappings or pools.
  if (kind_of(query.view).kind == MemoryKind::heap) {
    if (options_.max_peak_bytes) for_peak_ = ask_for(View::heap, query, inquiry);
    if (options_.max_leaked_bytes) for_leaks_ = ask_for(View::leaks, query, inquiry);
  }
  if (options_.max_unreachable_bytes)
    for_unreachable_ = for_leaks_ != nullptr ? for_leaks_ : ask_for(View::leaks, query, inquiry);
}

std::optional<Comparison> Gate::compare_with_baseline(const Report& report) const {
  if (!baseline_) return std::nullopt;
  return compare(*baseline_, snapshot_of(report, options_.query), options_.query.sort, options_.noise);
}

std::vector<std::string> Gate::breaches(const OutputJob& job) const {
  if (!options_.has_budget()) return {};
  Snapshot run = snapshot_of(job.report, job.query);
  for (const auto& log : options_.logs) run.source += (run.source.empty() ? "" : ", ") + log.string();
  require_all_events(run);
  if (options_.strict) require_whole_run(run);
  const auto checked = [&](const Report* own) -> const Report& {
    const Report& report = own != nullptr ? *own : job.report;
    if (options_.strict && report.filter_unmatched)
      throw Error("a filter matched nothing, so a strict budget can't be judged");
    return report;
  };

  std::vector<std::string> found;
  const auto add = [&](const std::vector<std::string>& more) {
    found.insert(found.end(), more.begin(), more.end());
  };
  if (options_.max_peak_bytes) add(peak_breaches(checked(for_peak_), *options_.max_peak_bytes));
  if (options_.max_leaked_bytes) {
    add(leak_breaches(checked(for_leaks_), *options_.max_leaked_bytes));
  }
  if (options_.max_unreachable_bytes) {
    const Report& leaks = checked(for_unreachable_);
    require_snapshots(leaks, options_.strict);
    add(unreachable_breaches(leaks, *options_.max_unreachable_bytes));
  }
  if (options_.max_growth_percent && baseline_) {
    require_all_events(*baseline_);
    if (options_.strict) require_whole_run(*baseline_);
    checked(&job.report);
    add(growth_breaches(*job.comparison, *options_.max_growth_percent));
  }
  return found;
}

std::vector<std::string> Gate::warnings() const {
  return for_unreachable_ != nullptr ? for_unreachable_->snapshot_notes : std::vector<std::string>();
}

}  // namespace memlog::cli
