#include "output/html/questions.h"

#include <algorithm>
#include <array>

#include "views/table.h"

namespace memlog::html {
namespace {

/// Keeps a compiler's page, with its tens of thousands of deep stacks, at a few megabytes.
constexpr Detail full_detail{.rows = 2000, .timeline_changes = 60'000, .tree_nodes = 40'000, .spans = 5000};
constexpr size_t least_rows = 10;
constexpr size_t nodes_per_charted_stack = 100;
/// A log up to this size is read again for the tab on churn, if a finding points there.
constexpr uint64_t log_bytes_for_churn = 4 * Question::brief_replay_events;
/// Rows times steps, which is what an answer costs in memory.
constexpr size_t most_timeline_values = 4'000'000;

/// A process's views each keep a table of the run's stacks, so the larger the logs, the fewer get their own.
constexpr size_t least_own_views = 3;
constexpr size_t most_own_views = 32;
constexpr uint64_t log_bytes_for_all_views = uint64_t{64} << 20;

Detail divided(const Detail& detail, size_t parts) {
  return {std::max(least_rows, detail.rows / parts), detail.timeline_changes / parts,
          detail.tree_nodes / parts, detail.spans / parts};
}

/// Keeps every row, because folding rows takes another pass.
Detail with_fewer_stacks(const Detail& detail, size_t parts) {
  return {detail.rows, detail.timeline_changes, detail.tree_nodes / parts, detail.spans};
}

struct Panel {
  View view;
  /// Whether it has anything to show, by the subject's report on the heap.
  bool (*has_content)(const Report& heap);
  Detail (*share)(const Detail& subjects, size_t parts);
  size_t parts;
  std::optional<GroupBy> by{};  ///< Unset, it is the user's.
};

bool has_samples(const Report& heap) { return heap.has_cpu_samples; }
bool has_snapshots(const Report& heap) { return !heap.snapshots.empty(); }

constexpr auto panels = std::to_array<Panel>({
    {View::heap, [](const Report&) { return true; }, divided, 1},
    {View::leaks, [](const Report& heap) { return heap.total.usage.live_blocks > 0; }, with_fewer_stacks, 4},
    {View::holders, has_snapshots, divided, 2},
    {View::resident, has_snapshots, divided, 4},
    {View::churn, [](const Report&) { return true; }, divided, 4},
    {View::mapped, [](const Report& heap) { return heap.peak_mapped_bytes > 0; }, divided, 2},
    {View::pools, [](const Report& heap) { return heap.has_pools; }, divided, 2},
    {View::spans, [](const Report& heap) { return heap.has_spans; }, divided, 1, GroupBy::tag},
    {View::cpu, has_samples, divided, 4},
    {View::cpu, has_samples, divided, 4, GroupBy::function},
    {View::cpu, has_samples, divided, 4, GroupBy::tag},
});

/// Churn slows the whole pass, and CPU samples are always offered by function and by tag.
bool is_asked(const Panel& panel, const Query& query) {
  if (panel.view == View::churn) return query.view == View::churn;
  return panel.view != View::cpu || panel.by || (query.by != GroupBy::tag && query.by != GroupBy::function);
}

Question question_for(const Panel& panel, Query query, const Detail& subjects) {
  const Detail detail = panel.share(subjects, panel.parts);
  query.view = panel.view;
  query.by = panel.by.value_or(query.by);
  query.stacks_per_row = Query::all_stacks;
  query.top = query.top.value_or(0) == 0 ? detail.rows : std::min(*query.top, detail.rows);
  if (panel.view == View::holders) query.stacks_per_row = 0;
  if (panel.view == View::churn) query.sort = SortBy::churn;
  if (panel.view == View::spans) query.top = 0;  // The page prunes the tree itself.
  return {.query = query,
          .most_replayed_events = Question::brief_replay_events,
          .room = Question::Room{least_rows, most_timeline_values, detail.timeline_changes},
          .is_for_people = true,
          .charted_stacks = shows_timelines(panel.view) && panel.view != View::churn
                                ? detail.tree_nodes / nodes_per_charted_stack
                                : 0};
}

/// The last one, as the user's own question may come first and be of the same view.
const Report* answer_to(const Panel& panel, const std::vector<std::string>& processes, const OutputJob& job) {
  const auto found = std::find_if(job.answers.rbegin(), job.answers.rend(), [&](const Answer* answer) {
    const Query& query = answer->question.query;
    return query.view == panel.view && query.by == panel.by.value_or(job.query.by) &&
           query.processes == processes && answer->question.room;
  });
  return found == job.answers.rend() ? nullptr : &(*found)->report;
}

struct Share {
  std::optional<uint32_t> pid;
  std::vector<std::string> processes;  ///< The filter that picks it.
  Detail detail;
};

std::vector<Share> shares_of_processes(const OutputJob& job) {
  const std::map<uint32_t, uint64_t> sizes = size_bytes_by_pid(job);
  if (sizes.size() < 2) return {};
  std::vector<std::pair<uint32_t, uint64_t>> largest(sizes.begin(), sizes.end());
  std::ranges::stable_sort(largest, std::greater{}, [](const auto& entry) { return entry.second; });
  const size_t count =
      std::clamp<size_t>(log_bytes_for_all_views / (job.log_bytes + 1), least_own_views, most_own_views);
  largest.resize(std::min(count, largest.size()));

  std::vector<Share> shares;
  shares.reserve(largest.size());
  for (const auto& [pid, size_bytes] : largest) {
    // The largest process is the one that people open, so it gets the most room.
    const Detail detail =
        shares.empty() ? with_fewer_stacks(full_detail, 3) : divided(full_detail, 3 * largest.size());
    shares.push_back({pid, {std::to_string(pid)}, detail});
  }
  return shares;
}

}  // namespace

std::vector<Question> ask_of_run(const Query& query) {
  std::vector<Question> questions;
  // The first answer is the report that the user asked for. The page groups spans and samples in its own way.
  if (!shows_memory(query.view)) questions.push_back({query});
  for (const Panel& panel : panels) {
    if (!is_asked(panel, query)) continue;
    Question question = question_for(panel, query, full_detail);
    question.wants_findings = true;
    const bool is_first = questions.empty() || (panel.view == query.view && shows_memory(query.view));
    questions.insert(is_first ? questions.begin() : questions.end(), std::move(question));
  }
  return questions;
}

std::vector<Question> ask_of_processes(const OutputJob& job) {
  const Report& heap = *answer_to(panels.front(), job.query.processes, job);
  std::vector<Question> questions;
  const bool churns = std::ranges::find(heap.findings, View::churn, &Finding::view) != heap.findings.end();
  if (churns && job.query.view != View::churn && job.log_bytes <= log_bytes_for_churn &&
      heap.detail_from == Duration{}) {
    Query query = job.query;
    query.may_lead_with_own = false;
    questions.push_back(
        question_for(*std::ranges::find(panels, View::churn, &Panel::view), query, full_detail));
  }
  for (const Share& share : shares_of_processes(job)) {
    Query query = job.query;
    query.processes = share.processes;
    for (const Panel& panel : panels) {
      if (is_asked(panel, query) && (panel.view == query.view || panel.has_content(heap))) {
        questions.push_back(question_for(panel, query, share.detail));
      }
    }
  }
  return questions;
}

std::vector<Subject> subjects_of(const OutputJob& job) {
  std::vector<Share> shares = shares_of_processes(job);
  shares.insert(shares.begin(), {std::nullopt, job.query.processes, full_detail});
  std::vector<Subject> subjects;
  for (const Share& share : shares) {
    Subject& subject = subjects.emplace_back(Subject{share.pid});
    const Report& heap = *answer_to(panels.front(), share.processes, job);
    for (const Panel& panel : panels) {
      const Report* report = answer_to(panel, share.processes, job);
      if (report == nullptr || (panel.view != job.query.view && !panel.has_content(heap))) continue;
      if (panel.view == View::cpu && !is_asked(panel, job.query)) continue;
      subject.views.push_back({report, panel.share(share.detail, panel.parts)});
    }
  }
  return subjects;
}

std::map<uint32_t, uint64_t> size_bytes_by_pid(const OutputJob& job) {
  std::map<uint32_t, uint64_t> sizes;
  for (const Answer* answer : job.answers) {
    const Query& query = answer->question.query;
    if (query.processes != job.query.processes || (query.view != View::heap && query.view != View::mapped))
      continue;
    for (const Process& process : answer->report.processes) {
      sizes[process.pid] = std::max(sizes[process.pid], process.peak_bytes);
    }
  }
  return sizes;
}

}  // namespace memlog::html
