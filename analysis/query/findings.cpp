#include "query/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/certainty.h"
#include "base/place.h"
#include "base/shown_name.h"
#include "base/units.h"
#include "symbols/symbolizer.h"

namespace memlog {
namespace {

using Kind = Finding::Kind;

constexpr size_t most_findings = 3;
/// Code and libraries alone keep up to about this much resident.
constexpr uint64_t least_excess_bytes = 32 << 20;

const Finding* first_of(Kind kind, const std::vector<Finding>& findings) {
  const auto found = std::ranges::find(findings, kind, &Finding::kind);
  return found != findings.end() ? &*found : nullptr;
}

Place place_of(const Report& report, const Row& row) {
  return {report.frames, row.stacks.empty() ? StackUsage{} : row.stacks.front()};
}

/// The most that the heap held in the last tenth of a stretch. A program that frees all on its way out ends
/// with little heap and much RSS, and there is nothing wrong with that.
uint64_t late_heap_bytes(const Report& heap, Duration from, Duration to) {
  const std::vector<uint64_t>& peaks = heap.total.step_peaks;
  const auto step_at = [&](Duration time) {
    return peaks.begin() + std::clamp<int64_t>((time - heap.from) / heap.interval, 0, std::ssize(peaks) - 1);
  };
  return peaks.empty() ? 0 : *std::max_element(step_at(to - (to - std::min(from, to)) / 10), step_at(to) + 1);
}

/// Many of the system's programs lose a little on their way out, and their users can't mend that.
std::optional<Finding> loss_in(const Report& leaks) {
  constexpr uint64_t least_foreign_bytes = 1 << 20;
  const Unreachable& lost = leaks.total.usage.unreachable;
  const auto row = std::ranges::find_if(leaks.rows, [&](const Row& candidate) {
    return candidate.usage.unreachable.blocks != 0 && !candidate.is_other &&
           (lost.bytes >= least_foreign_bytes || place_of(leaks, candidate).is_own());
  });
  if (row == leaks.rows.end()) return std::nullopt;
  const Place place = place_of(leaks, *row);
  const Unreachable& own = row->usage.unreachable;
  const std::string share = own.bytes == lost.bytes ? "it" : format_bytes(own.bytes) + " of that";
  Finding finding{.kind = Kind::unreachable,
                  .row = row->name,
                  .bytes = lost.bytes,
                  .text = fmt::format("{} in {} is lost: no pointer leads to it. {} allocated {}{}.",
                                      format_bytes(lost.bytes), format_count_of(lost.blocks, "block"),
                                      shown_name_of(*row), share, place.clause(row->name)),
                  .view = View::leaks};
  if (leaks.reachability && !leaks.reachability->cycles.empty()) {
    const CycleMember& member = leaks.reachability->cycles.front().members.front();
    finding.text += fmt::format(" {} lies on cycles, such as {} ({}).", format_bytes(lost.cycle_bytes),
                                member.type.empty() ? member.tag : member.type, member.line);
  }
  place.locate(finding);
  return finding;
}

uint64_t bytes_of_row(const std::vector<Held>& chains, const std::string& row) {
  uint64_t bytes = 0;
  for (const Held& held : chains)
    bytes += held.name == row ? held.retained_bytes : bytes_of_row(held.children, row);
  return bytes;
}

/// Every program keeps its memory somewhere, so a holder matters only as that of what grows.
std::optional<Finding> holder_in(const Report& holders, const Finding& growing) {
  Finding finding{.kind = Kind::retained,
                  .row = "",
                  .text = "",
                  .file = growing.file,
                  .line = growing.line,
                  .view = View::holders};
  if (holders.holder_growth && !holders.holder_growth->rows.empty()) {
    const HolderGrowth& growth = *holders.holder_growth;
    const auto& [name, before_bytes, after_bytes] = growth.rows.front();
    if (after_bytes > before_bytes + growing.bytes / 4) {
      finding.row = name;
      finding.bytes = after_bytes - before_bytes;
      finding.text = fmt::format("{} holds what {} allocates: {} of it at {}, and {} at {}.", name,
                                 growing.row, format_bytes(before_bytes), format_duration(growth.from.time),
                                 format_bytes(after_bytes), format_duration(growth.to.time));
      return finding;
    }
  }
  for (const Row& row : holders.rows) {
    const uint64_t bytes = row.holder ? bytes_of_row(row.holder->children, growing.row) : 0;
    if (bytes <= std::max(finding.bytes, growing.bytes / 2) || row.holder->kind == RootKind::shared) continue;
    finding.row = row.name;
    finding.bytes = bytes;
    finding.text = fmt::format("{} holds what {} allocates, and keeps {} alive through it.", row.name,
                               growing.row, format_bytes(bytes));
  }
  return finding.bytes != 0 ? std::optional(finding) : std::nullopt;
}

std::optional<Finding> waste_in(const Report& resident, const Report& heap) {
  if (!resident.residency) return std::nullopt;
  const auto& [rss_bytes, parts] = std::tie(resident.residency->rss_bytes, resident.residency->parts);
  const uint64_t waste_bytes = parts.pinned + parts.free;
  if (waste_bytes < std::max(least_excess_bytes, rss_bytes / 2)) return std::nullopt;
  const auto shown = std::ranges::find_if(heap.snapshots, &SnapshotEntry::shown);
  if (shown->at_exit && late_heap_bytes(heap, heap.from, shown->time) > rss_bytes / 2) return std::nullopt;
  Finding finding{.kind = Kind::fragmentation,
                  .row = "",
                  .bytes = waste_bytes,
                  .text = fmt::format("RSS is {}, and only {} of it is live blocks. ",
                                      format_bytes(rss_bytes), format_bytes(parts.live)),
                  .view = View::resident};
  const auto pinned_by = [](const Row& row) { return row.is_other ? 0 : row.usage.resident.pinned_bytes; };
  const auto row = std::ranges::max_element(resident.rows, {}, pinned_by);
  if (row == resident.rows.end() || pinned_by(*row) < waste_bytes / 4) {
    finding.text += fmt::format("The allocator keeps {} that no block uses.", format_bytes(waste_bytes));
    return finding;
  }
  const Place place = place_of(resident, *row);
  finding.row = row->name;
  finding.bytes = pinned_by(*row);
  finding.text +=
      fmt::format("{} pins {} with {} of blocks{}.", shown_name_of(*row), format_bytes(finding.bytes),
                  format_bytes(row->usage.resident.resident_bytes), place.clause(row->name));
  place.locate(finding);
  return finding;
}

}  // namespace

std::optional<Finding> rss_excess(const Report& report, const Query& query) {
  const Certainty certainty = certainty_of(report, View::heap);
  const bool sees_heap = query.tags.empty() && query.threads.empty() && !query.since && !report.was_paused &&
                         !report.lost_events && !report.heap_untraced;
  if (report.view != View::heap || !sees_heap) return std::nullopt;

  // A fork has its parent's memory too. It is no more than the parent's peak, which a window hides.
  std::map<std::pair<uint32_t, uint32_t>, uint64_t> most_bytes_by_pid;
  const Process* worst = nullptr;
  uint64_t worst_bytes = least_excess_bytes;
  for (const Process& process : report.processes) {
    const auto parent = most_bytes_by_pid.find({process.pid_namespace, process.parent});
    if (process.attached || (process.forked && (parent == most_bytes_by_pid.end() || query.from))) continue;
    const uint64_t inherited_bytes = process.forked ? parent->second : 0;
    most_bytes_by_pid[{process.pid_namespace, process.pid}] =
        std::max(inherited_bytes, process.peak_rss_bytes);
    if (!process.last_reading || process.ended == Ending::exec) continue;
    const auto [rss_bytes, heap_bytes, mapped_bytes] = *process.last_reading;
    const uint64_t known_bytes =
        std::min(heap_bytes, rss_bytes) + std::min(mapped_bytes, rss_bytes) + inherited_bytes;
    if (known_bytes > rss_bytes / 2 || rss_bytes - known_bytes < worst_bytes) continue;
    if (late_heap_bytes(report, process.start, std::min(process.end, report.to)) > rss_bytes / 2) continue;
    worst = &process;
    worst_bytes = rss_bytes - known_bytes;
  }
  if (worst == nullptr) return std::nullopt;
  const std::string whose =
      report.processes.size() == 1 || worst->command.empty()
          ? "RSS"
          : fmt::format("The RSS of {} ({})", file_name_of(worst->command.front()), worst->pid);
  const std::string text =
      fmt::format("{} {} {}, far above {} heap's {}.", whose, report.still_running ? "is" : "ends at",
                  format_bytes(worst->last_reading->rss_bytes), report.processes.size() == 1 ? "the" : "its",
                  certainty.about(format_bytes(worst->last_reading->heap_bytes)));
  return Finding{.kind = Finding::Kind::fragmentation,
                 .row = "",
                 .bytes = worst_bytes,
                 .text = text,
                 .view = View::resident,
                 .needs_snapshot = report.snapshots.empty()};
}

std::vector<Question> questions_for_findings(const Answer& heap) {
  if (std::ranges::none_of(heap.report.snapshots, &SnapshotEntry::shown)) return {};
  std::vector<Question> questions;
  const auto ask = [&](View view, size_t stacks_per_row) {
    Query query = heap.question.query;
    query.view = view;
    query.by = heap.report.by;
    query.may_lead_with_own = false;
    query.sort = view == View::resident ? SortBy::peak : SortBy::live;
    query.top.reset();
    query.stacks_per_row = stacks_per_row;
    questions.push_back({.query = query, .most_replayed_events = 0, .needs_timelines = false});
  };
  ask(View::leaks, 1);
  if (const Finding* growing = first_of(Kind::growing, heap.report.findings)) {
    ask(View::holders, 0);
    // Or a table that was loaded between two snapshots would pass for the holder.
    if (heap.report.by == GroupBy::tag || heap.report.by == GroupBy::own)
      questions.back().query.tags = {growing->row};
  }
  if (heap.report.peak_rss_bytes >= least_excess_bytes) ask(View::resident, 1);
  return questions;
}

void settle_findings(Report& heap, const Query& query, std::span<const Report* const> evidence) {
  std::vector<Finding>& findings = heap.findings;
  const Finding* largest = first_of(Kind::growing, findings);
  const std::optional<Finding> growing = largest != nullptr ? std::optional(*largest) : std::nullopt;
  // Beside a large grower, the small ones are mostly its bookkeeping.
  std::erase_if(findings, [&](const Finding& finding) {
    return finding.kind == Kind::growing && finding.bytes < growing->bytes / 4;
  });

  bool knows_pages = false;
  for (const Report* report : evidence) {
    knows_pages |= report->residency && report->sample_bytes == 0;
    const std::optional<Finding> found = report->view == View::leaks     ? loss_in(*report)
                                         : report->view == View::holders ? holder_in(*report, *growing)
                                                                         : waste_in(*report, heap);
    if (found) findings.push_back(*found);
  }
  if (const std::optional<Finding> excess = knows_pages ? std::nullopt : rss_excess(heap, query))
    findings.push_back(*excess);

  // Each kind has a place before any has two. Churn costs time and no memory, and a holder follows its
  // growth.
  const auto rank = [&](const Finding& finding) {
    const bool is_repeat = finding.kind == Kind::growing && finding.row != growing->row;
    return std::tuple(!is_repeat, finding.kind != Kind::churn,
                      finding.kind == Kind::retained ? growing->bytes : finding.bytes);
  };
  std::ranges::stable_sort(findings, std::greater{}, rank);
  findings.resize(std::min(findings.size(), most_findings));
}

}  // namespace memlog
