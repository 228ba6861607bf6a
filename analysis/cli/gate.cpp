#include "cli/gate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/units.h"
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

/// The page leads from a row that changed to its stacks.
bool follows_stacks(const Options& options) { return options.format->name == "html" && !options.follow; }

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
  baseline_ = read_baseline(*options.baseline, options.query, follows_stacks(options));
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
  return compare(*baseline_, snapshot_of(report, options_.query, follows_stacks(options_)),
                 options_.query.sort, options_.noise);
}

std::vector<Verdict> Gate::judge(const OutputJob& job) const {
  if (!options_.has_budget()) return {};
  Snapshot run = snapshot_of(job.report, job.query);
  for (const auto& log : options_.logs) run.source += (run.source.empty() ? "" : ", ") + log.string();
  const auto require_measured = [&](const Snapshot& snapshot) {
    require_all_events(snapshot);
    if (options_.strict) require_whole_run(snapshot);
  };

  std::vector<Verdict> verdicts;
  const auto add = [&](Verdict unjudged, const Report* own, const auto& judge_report) {
    try {
      require_measured(run);
      const Report& report = own != nullptr ? *own : job.report;
      if (options_.strict && report.filter_unmatched)
        throw Error("a filter matched nothing, so a strict budget can't be judged");
      if (report.leaves_out_past)
        throw Error("the report leaves out the events that --keep has folded, so a budget can't be judged");
      verdicts.push_back(judge_report(report));
    } catch (const Error& refusal) {
      unjudged.refusal = refusal.what();
      verdicts.push_back(std::move(unjudged));
    }
  };
  if (const auto max_bytes = options_.max_peak_bytes) {
    add({"--max-peak", format_bytes(*max_bytes)}, for_peak_, [&](const Report& heap) {
      if (heap.total.peak_is_least && heap.total.usage.peak_bytes <= *max_bytes)
        throw Error(
            "with this filter, the peak of the events that --keep has folded is unknown, so --max-peak can't "
            "be judged");
      return judge_peak(heap, *max_bytes);
    });
  }
  if (const auto max_bytes = options_.max_leaked_bytes) {
    add({"--max-leaked", format_bytes(*max_bytes)}, for_leaks_,
        [&](const Report& leaks) { return judge_leaked(leaks, *max_bytes); });
  }
  if (const auto max_bytes = options_.max_unreachable_bytes) {
    add({"--max-unreachable", format_bytes(*max_bytes)}, for_unreachable_, [&](const Report& leaks) {
      require_snapshots(leaks, options_.strict);
      return judge_unreachable(leaks, *max_bytes);
    });
  }
  if (const auto max_percent = options_.max_growth_percent; max_percent && baseline_) {
    add({"--max-growth", fmt::format("{}%", *max_percent)}, nullptr, [&](const Report& /*shown*/) {
      require_measured(*baseline_);
      return judge_growth(*job.comparison, *max_percent);
    });
  }
  return verdicts;
}

std::vector<std::string> Gate::warnings() const {
  return for_unreachable_ != nullptr ? for_unreachable_->snapshot_notes : std::vector<std::string>();
}

}  // namespace memlog::cli
