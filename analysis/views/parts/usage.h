// Sums and orders of Usage, and the split of a view's rows into those shown and `other`.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "memlog/analysis/report.h"
#include "views/parts/row_index.h"

namespace memlog {

/// The nearest count that a Usage can hold.
uint64_t whole_count(double count);

/// Adds every figure but `peak_bytes`: peaks at different times don't add up.
void add_usage(Usage& sum, const Usage& part);
void add_churn(ChurnUsage& sum, const ChurnUsage& part);

template <class Value>
Value& grown_to(std::vector<Value>& values, size_t index) {
  if (index >= values.size()) values.resize(index + 1);
  return values[index];
}

/// Whether nothing was live and nothing happened.
bool is_idle(const Usage& usage);

/// Whether `a` comes strictly first: by the sort's figure, then by peak, then by bytes allocated.
bool outranks(const Usage& a, const Usage& b, SortBy sort);

/// How many rows a memory view shows, or 0 for all.
size_t rows_wanted(const Query& query);

struct Ranking {
  std::vector<RowId> shown;
  std::vector<RowId> folded;  ///< Into `other`.

  void show_at_most(size_t rows);
  /// Also folds the rows that have no room. `changes_of` tells how often a row's timelines change.
  void fit(const Question::Room& room, size_t steps, const std::function<size_t(RowId)>& changes_of);
  /// By row: its place among those shown, or else that of `other`, which comes next.
  [[nodiscard]] std::vector<uint32_t> places(size_t row_count) const;
};

/// `usages` is indexed by row. Idle rows are left out.
Ranking rank_rows(const std::vector<Usage>& usages, const RowIndex& index, const Query& query);

/// Sets the names and usages of Report::rows and Report::other_rows, and the usage of Report::total, all but
/// the peaks of `other` and of the total.
void list_rows(const Ranking& ranking, const std::vector<Usage>& usages, const RowIndex& index,
               Report& report);

}  // namespace memlog
