// All that a folded past keeps of one kind of memory, by cell: one site in one process.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include <span>
#include "attribute/attributor.h"
#include "keep/course.h"
#include "keep/roster.h"
#include "replay/live_heap.h"

namespace memlog::keep {

class Book {
 public:
  Book(MemoryKind kind, Attributor& attributor) : kind_(kind), attributor_(attributor) {}

  void take(BlockChanges changes, Duration now);
  void abandon(const Block& block, const ProcessHistory& life, Duration now);
  void take_stray(ProcessId process, StrayFree cause);
  /// Of an earlier fold.
  void take(const PastFact& fact, Duration now);

  /// When allocations came at addresses that were still live, in order.
  [[nodiscard]] std::span<const Duration> overwrite_times() const { return overwrite_times_; }
  Course& course() { return course_; }
  /// Adds each process's number of cells and remnants, and raises its peak.
  void weigh(std::vector<Roster::Weight>& weights) const;
  /// Joins the remnants of the processes that the roster merges, and returns how many of those there are.
  size_t merge_remnants(const Roster& roster, Duration step);

  // These give facts in the catalog's ids, without threads unless those matter.

  /// The states must come in their order.
  void write_state(const Course::State& state, const PastFactSink& sink);
  /// After the last state.
  void write_rest(const Roster& roster, const PastFactSink& sink);

 private:
  enum Grouping : uint8_t { by_site, by_tag, by_process, grouping_count };

  struct Cell {
    std::array<uint32_t, grouping_count> groups{};
    std::array<LevelAtPeak, grouping_count> at_peaks{};
    /// One for each size class from `first_class` on, with the class's largest size.
    std::vector<past::Churn> churns{};
    size_t first_class = 0;
  };
  /// The process, site, thread, size, bytes and time of birth.
  using RemnantKey = std::tuple<ProcessId, SiteId, ThreadId, uint64_t, uint64_t, int64_t>;

  CellId cell_of(const Block& block);
  CellId find_cell(const Block& block);
  void change(CellId id, const Level& added, Duration now);
  past::Churn& churn_of(CellId cell, uint64_t size_bytes);
  static past::Churn& add_class(Cell& cell, size_t size_class);
  void add_remnant(const RemnantKey& key, const past::Remnant& more);

  [[nodiscard]] PastFact fact_of(CellId cell, const past::Fact& what) const;
  void write_level(CellId cell, const Level& level, const PastFactSink& sink);
  void write_witnesses(Grouping grouping, const Roster& roster, const PastFactSink& sink);

  MemoryKind kind_;
  Attributor& attributor_;
  Course course_;
  std::vector<Cell> cells_;
  std::array<std::vector<Gauge>, grouping_count> gauges_;  ///< Sites and processes go by their ids.
  std::vector<std::pair<ProcessId, CellId>> recent_;       ///< By site.
  absl::flat_hash_map<std::pair<SiteId, ProcessId>, CellId> cell_ids_;
  absl::flat_hash_map<std::string_view, uint32_t> tags_;
  std::optional<Duration> witnessed_time_;
  absl::flat_hash_map<RemnantKey, past::Remnant> remnants_;
  absl::flat_hash_map<ProcessId, past::Strays> strays_;
  std::vector<Duration> overwrite_times_;
  std::vector<Level> written_;
};

}  // namespace memlog::keep
