#include "views/parts/usage.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "views/parts/other_name.h"

namespace memlog {
namespace {

constexpr size_t default_top = 10;

int64_t figure_of(const Usage& usage, SortBy sort) {
  switch (sort) {
    case SortBy::at_peak: return static_cast<int64_t>(usage.bytes_at_peak);
    case SortBy::allocated: return static_cast<int64_t>(usage.allocated_bytes);
    case SortBy::count: return static_cast<int64_t>(usage.allocations);
    case SortBy::live: return static_cast<int64_t>(usage.live_bytes);
    case SortBy::growth: return usage.growth_bytes;
    case SortBy::churn: return static_cast<int64_t>(usage.churn.short_lived + usage.churn.growth_steps);
    case SortBy::temporary: return static_cast<int64_t>(usage.temporary);
    case SortBy::peak: break;
  }
  return static_cast<int64_t>(usage.peak_bytes);
}

/// Mending a direct leak or a cycle also mends the indirect ones that hang from it.
int urgency_of(const Unreachable& lost) {
  return lost.direct_blocks != 0 ? 3 : lost.cycle_bytes != 0 ? 2 : lost.blocks != 0 ? 1 : 0;
}

/// The replay bounds sums of bytes, but not the counts that a hostile sampling rate can claim.
void add_count(uint64_t& sum, uint64_t count) { sum = std::min<uint64_t>(sum + count, INT64_MAX); }

}  // namespace

uint64_t whole_count(double count) {
  return count >= 0x1p63 ? INT64_MAX : static_cast<uint64_t>(std::round(std::max(count, 0.0)));
}

void add_churn(ChurnUsage& sum, const ChurnUsage& part) {
  sum.short_lived += part.short_lived;
  sum.growth_steps += part.growth_steps;
  sum.copied_bytes += part.copied_bytes;
  sum.grown_bytes = std::max(sum.grown_bytes, part.grown_bytes);
}

void add_usage(Usage& sum, const Usage& part) {
  add_count(sum.allocations, part.allocations);
  add_count(sum.frees, part.frees);
  add_count(sum.live_blocks, part.live_blocks);
  sum.allocated_bytes += part.allocated_bytes;
  sum.freed_bytes += part.freed_bytes;
  sum.bytes_at_peak += part.bytes_at_peak;
  sum.live_bytes += part.live_bytes;
  sum.growth_bytes += part.growth_bytes;
  sum.temporary += part.temporary;
  sum.start_bytes += part.start_bytes;
  sum.unreachable.bytes += part.unreachable.bytes;
  sum.unreachable.blocks += part.unreachable.blocks;
  sum.unreachable.direct_bytes += part.unreachable.direct_bytes;
  sum.unreachable.direct_blocks += part.unreachable.direct_blocks;
  sum.unreachable.cycle_bytes += part.unreachable.cycle_bytes;
  sum.resident.resident_bytes += part.resident.resident_bytes;
  sum.resident.untouched_bytes += part.resident.untouched_bytes;
  add_count(sum.resident.pinned_bytes, part.resident.pinned_bytes);
  add_churn(sum.churn, part.churn);
}

bool is_idle(const Usage& usage) {
  return (usage.allocations | usage.frees | usage.peak_bytes | usage.live_bytes | usage.live_blocks) == 0;
}

bool outranks(const Usage& a, const Usage& b, SortBy sort) {
  const auto rank = [&](const Usage& usage) {
    const Unreachable& lost = usage.unreachable;
    const bool goes_by_size = sort == SortBy::live || sort == SortBy::peak;
    return std::tuple(urgency_of(lost), goes_by_size ? lost.bytes : 0,
                      sort == SortBy::growth ? usage.steady_growth_bytes : 0, figure_of(usage, sort),
                      usage.peak_bytes, usage.allocated_bytes, usage.resident.pinned_bytes,
                      usage.resident.resident_bytes);
  };
  return rank(a) > rank(b);
}

size_t rows_wanted(const Query& query) { return query.top.value_or(default_top); }

void Ranking::show_at_most(size_t rows) {
  if (rows >= shown.size()) return;
  folded.insert(folded.begin(), shown.begin() + static_cast<std::ptrdiff_t>(rows), shown.end());
  shown.resize(rows);
}

void Ranking::fit(const Question::Room& room, size_t steps, const std::function<size_t(RowId)>& changes_of) {
  const size_t most_rows = std::min(shown.size(), room.timeline_values / std::max<size_t>(steps, 1));
  size_t rows = 0;
  for (size_t changes = 0; rows < most_rows; ++rows) {
    changes += changes_of(shown[rows]);
    if (changes > room.timeline_changes) break;
  }
  rows = std::max(rows, room.least_rows);
  // An `other` of one row would save nothing.
  if (rows + 1 < shown.size() + folded.size()) show_at_most(rows);
}

std::vector<uint32_t> Ranking::places(size_t row_count) const {
  std::vector<uint32_t> places(row_count, static_cast<uint32_t>(shown.size()));
  for (uint32_t place = 0; place < shown.size(); ++place) places[index_of(shown[place])] = place;
  return places;
}

Ranking rank_rows(const std::vector<Usage>& usages, const RowIndex& index, const Query& query) {
  std::vector<RowId> rows;
  for (size_t row = 0; row < usages.size(); ++row) {
    if (!is_idle(usages[row])) rows.push_back(static_cast<RowId>(row));
  }
  const SortBy sort = query.sort;
  std::ranges::sort(rows, [&](RowId a, RowId b) {
    if (outranks(usages[index_of(a)], usages[index_of(b)], sort)) return true;
    return !outranks(usages[index_of(b)], usages[index_of(a)], sort) && index.precedes(a, b);
  });
  Ranking ranking{std::move(rows), {}};
  if (rows_wanted(query) != 0) ranking.show_at_most(rows_wanted(query));
  return ranking;
}

void list_rows(const Ranking& ranking, const std::vector<Usage>& usages, const RowIndex& index,
               Report& report) {
  const auto list = [&](const std::vector<RowId>& ids, std::vector<Row>& rows) {
    rows.reserve(ids.size() + 1);
    Usage sum;
    for (const RowId id : ids) {
      Row& row = rows.emplace_back();
      row.name = index.name(id);
      row.usage = usages[index_of(id)];
      add_usage(sum, row.usage);
    }
    return sum;
  };
  report.total.usage = list(ranking.shown, report.rows);
  if (ranking.folded.empty()) return;
  std::string name = other_name(report.rows, &Row::name);
  Row& other = report.rows.emplace_back();
  other.name = std::move(name);
  other.is_other = true;
  other.usage = list(ranking.folded, report.other_rows);
  add_usage(report.total.usage, other.usage);
}

}  // namespace memlog
