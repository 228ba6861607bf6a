#include "keep/book.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "views/parts/birth.h"
#include "views/parts/variance.h"

namespace memlog::keep {
namespace {

constexpr ProcessId no_process{UINT32_MAX};

size_t class_of(uint64_t size_bytes) { return std::bit_width(std::max<uint64_t>(size_bytes, 1) - 1); }

Level negative(const Level& level) { return {0 - level.bytes, -level.variance}; }

}  // namespace

[[gnu::always_inline]] inline CellId Book::cell_of(const Block& block) {
  const size_t site = index_of(block.site);
  return site < recent_.size() && recent_[site].first == block.process ? recent_[site].second
                                                                       : find_cell(block);
}

CellId Book::find_cell(const Block& block) {
  const auto [entry, is_new] = cell_ids_.try_emplace({block.site, block.process});
  if (is_new) {
    entry->second = course_.add_cell();
    const uint32_t tag =
        tags_.try_emplace(attributor_.label(block.site, GroupBy::tag), static_cast<uint32_t>(tags_.size()))
            .first->second;
    const Cell& cell = cells_.emplace_back(
        Cell{{static_cast<uint32_t>(block.site), tag, static_cast<uint32_t>(block.process)}});
    for (size_t grouping = 0; grouping < grouping_count; ++grouping)
      gauges_[grouping].resize(std::max<size_t>(gauges_[grouping].size(), cell.groups[grouping] + 1));
  }
  if (index_of(block.site) >= recent_.size()) recent_.resize(index_of(block.site) + 1, {no_process, {}});
  recent_[index_of(block.site)] = {block.process, entry->second};
  return entry->second;
}

[[gnu::always_inline]] inline void Book::change(CellId id, const Level& added, Duration now) {
  Cell& cell = cells_[index_of(id)];
#pragma GCC unroll 3
  for (size_t grouping = 0; grouping < grouping_count; ++grouping) {
    Gauge& gauge = gauges_[grouping][cell.groups[grouping]];
    cell.at_peaks[grouping].note(gauge, course_.level(id));
    gauge.held_bytes += added.bytes;
    if (gauge.held_bytes > gauge.peak_bytes) [[unlikely]]
      gauge.set_peak(now);
  }
  course_.change(id, added);
}

[[gnu::always_inline]] inline past::Churn& Book::churn_of(CellId id, uint64_t size_bytes) {
  Cell& cell = cells_[index_of(id)];
  const size_t size_class = class_of(size_bytes);
  const size_t place = size_class - cell.first_class;
  return place < cell.churns.size() ? cell.churns[place] : add_class(cell, size_class);
}

past::Churn& Book::add_class(Cell& cell, size_t size_class) {
  const auto empty = [](size_t of_class) { return past::Churn{0, uint64_t{1} << of_class, 0, 0, 0, 0}; };
  std::vector<past::Churn>& churns = cell.churns;
  if (churns.empty()) cell.first_class = size_class;
  while (cell.first_class > size_class) churns.insert(churns.begin(), empty(--cell.first_class));
  while (cell.first_class + churns.size() <= size_class)
    churns.push_back(empty(cell.first_class + churns.size()));
  return churns[size_class - cell.first_class];
}

// A block is counted as it goes, since those that stay are written as allocations.
void Book::take(BlockChanges changes, Duration now) {
  for (const BlockChange& block : changes) {
    const CellId cell = cell_of(block);
    const Level level{block.bytes, Variance::of_bytes(block)};
    if (!block.is_free()) {
      change(cell, level, now);
      course_.note_state(now);
      continue;
    }
    change(cell, negative(level), now);
    past::Churn& churn = churn_of(cell, block.size_bytes);
    churn.allocated_bytes += block.bytes;
    churn.count += block.count;
    churn.temporary += static_cast<uint64_t>(block.temporary);
    churn.count_variance += Variance::of_count(block);
    churn.bytes_variance += level.variance;
    if (block.action == BlockChange::Action::overwrite) [[unlikely]] {
      ++strays_[block.process].overwrites;
      if (overwrite_times_.empty() || overwrite_times_.back() != now) overwrite_times_.push_back(now);
    }
  }
}

void Book::abandon(const Block& block, const ProcessHistory& life, Duration now) {
  change(cell_of(block), negative({block.bytes, Variance::of_bytes(block)}), now);
  const Duration born =
      kind_ == MemoryKind::heap ? std::max(birth::time_of(block.birth), life.start) : life.start;
  const Duration age = std::max(life.end.value_or(now) - born, Duration{});
  add_remnant({block.process, block.site, block.thread, block.size_bytes, block.bytes, born.count()},
              {block.size_bytes, block.bytes, block.count, 1, born, age, static_cast<double>(age.count())});
}

void Book::add_remnant(const RemnantKey& key, const past::Remnant& more) {
  const auto [entry, is_new] = remnants_.try_emplace(key, more);
  if (is_new) return;
  past::Remnant& sum = entry->second;
  sum.copies += more.copies;
  sum.last_born = std::max(sum.last_born, more.last_born);
  sum.oldest_age = std::max(sum.oldest_age, more.oldest_age);
  sum.age_sum_ns += more.age_sum_ns;
}

void Book::take_stray(ProcessId process, StrayFree cause) {
  if (cause == StrayFree::unmatched) ++strays_[process].unmatched;
  if (cause == StrayFree::inherited) ++strays_[process].inherited;
}

void Book::take(const PastFact& fact, Duration now) {
  const Block& block = fact.block;
  if (const auto* level = fact.as<past::Level>()) {
    const CellId cell = cell_of(block);
    change(cell, {level->added_bytes, level->added_variance}, witnessed_time_.value_or(now));
    if (!witnessed_time_) return course_.note_state(now);
    // A peak's time is that of its first coming.
    for (size_t grouping = 0; grouping < grouping_count; ++grouping) {
      Gauge& gauge = gauges_[grouping][cells_[index_of(cell)].groups[grouping]];
      if (gauge.held_bytes == gauge.peak_bytes && *witnessed_time_ < gauge.peak_time)
        gauge.set_peak(*witnessed_time_);
    }
  } else if (const auto* witness = fact.as<past::Witness>()) {
    witnessed_time_ = witness->is_last != 0 ? std::nullopt : std::optional(witness->time);
  } else if (const auto* more = fact.as<past::Churn>()) {
    past::Churn& churn = churn_of(cell_of(block), more->size_bytes);
    churn.allocated_bytes += more->allocated_bytes;
    churn.count += more->count;
    churn.temporary += more->temporary;
    churn.count_variance += more->count_variance;
    churn.bytes_variance += more->bytes_variance;
  } else if (const auto* remnant = fact.as<past::Remnant>()) {
    cell_of(block);
    add_remnant(
        {block.process, block.site, block.thread, block.size_bytes, block.bytes, remnant->last_born.count()},
        *remnant);
  } else if (const auto* strays = fact.as<past::Strays>()) {
    past::Strays& sum = strays_[block.process];
    sum = {sum.unmatched + strays->unmatched, sum.inherited + strays->inherited,
           sum.overwrites + strays->overwrites};
  }
}

void Book::weigh(std::vector<Roster::Weight>& weights) const {
  for (const Cell& cell : cells_) {
    Roster::Weight& weight = weights[cell.groups[by_process]];
    ++weight.entries;
    weight.peak_bytes = std::max(weight.peak_bytes, gauges_[by_process][cell.groups[by_process]].peak_bytes);
  }
  for (const auto& [key, remnant] : remnants_) ++weights[index_of(std::get<ProcessId>(key))].entries;
}

size_t Book::merge_remnants(const Roster& roster, Duration step) {
  size_t merged_count = 0;
  for (const auto& [key, remnant] : std::exchange(remnants_, {})) {
    auto [process, site, thread, size_bytes, bytes, born] = key;
    const bool is_merged = roster.is_merged(process);
    if (is_merged) {
      process = roster.first_like(process);
      thread = roster.any_thread_of(process);
      born = remnant.last_born / step;
    }
    const size_t count = remnants_.size();
    add_remnant({process, site, thread, size_bytes, bytes, born}, remnant);
    if (is_merged) merged_count += remnants_.size() - count;
  }
  return merged_count;
}

PastFact Book::fact_of(CellId cell, const past::Fact& what) const {
  const auto& groups = cells_[index_of(cell)].groups;
  return {
      what,
      kind_,
      {.site = static_cast<SiteId>(groups[by_site]), .process = static_cast<ProcessId>(groups[by_process])}};
}

void Book::write_level(CellId cell, const Level& level, const PastFactSink& sink) {
  written_.resize(cells_.size());
  Level& before = written_[index_of(cell)];
  if (level.bytes == before.bytes) return;
  sink(fact_of(cell, past::Level{level.bytes - before.bytes, level.variance - before.variance}));
  before = level;
}

void Book::write_state(const Course::State& state, const PastFactSink& sink) {
  written_.resize(cells_.size());
  for (const auto& [cell, level] : state.entries) {
    if (level.bytes < written_[index_of(cell)].bytes) write_level(cell, level, sink);
  }
  for (const auto& [cell, level] : state.entries) write_level(cell, level, sink);
}

void Book::write_witnesses(Grouping grouping, const Roster& roster, const PastFactSink& sink) {
  const std::vector<Gauge>& gauges = gauges_[grouping];
  // Of processes that are merged, the highest stands for all.
  std::map<ProcessId, uint32_t> highest;
  const auto highest_like = [&](uint32_t group) -> uint32_t& {
    return highest.try_emplace(roster.first_like(static_cast<ProcessId>(group)), group).first->second;
  };
  for (uint32_t group = 0; grouping == by_process && group < gauges.size(); ++group) {
    if (uint32_t& best = highest_like(group); gauges[group].peak_bytes > gauges[best].peak_bytes)
      best = group;
  }

  std::vector<std::pair<uint32_t, Course::Entry>> members;
  for (size_t index = 0; index < cells_.size(); ++index) {
    const auto cell = static_cast<CellId>(index);
    const uint32_t group = cells_[index].groups[grouping];
    const Level level = cells_[index].at_peaks[grouping].of(gauges[group], course_.level(cell));
    if (level.bytes != 0 && (grouping != by_process || highest_like(group) == group))
      members.push_back({group, {cell, level}});
  }
  std::ranges::stable_sort(members, {}, [](const auto& member) { return member.first; });
  for (auto first = members.begin(); first != members.end();) {
    const auto end =
        std::find_if(first, members.end(), [&](const auto& next) { return next.first != first->first; });
    sink({past::Witness{gauges[first->first].peak_time, 0}, kind_});
    for (auto member = first; member != end; ++member)
      write_level(member->second.cell, member->second.level, sink);
    for (; first != end; ++first) write_level(first->second.cell, {}, sink);
  }
}

void Book::write_rest(const Roster& roster, const PastFactSink& sink) {
  for (const auto& [process, strays] : strays_) sink({strays, kind_, {.process = process}});
  if (cells_.empty()) return;
  for (size_t cell = 0; cell < cells_.size(); ++cell) write_level(static_cast<CellId>(cell), {}, sink);
  for (const Grouping grouping : {by_site, by_tag, by_process}) write_witnesses(grouping, roster, sink);
  sink({past::Witness{{}, 1}, kind_});

  // The cells of merged processes are summed, in those of the first.
  for (size_t index = 0; index < cells_.size(); ++index) {
    Block block = fact_of(static_cast<CellId>(index), {}).block;
    const ProcessId own = std::exchange(block.process, roster.first_like(block.process));
    if (own == block.process) continue;
    for (const past::Churn& churn : std::exchange(cells_[index].churns, {})) take({churn, kind_, block}, {});
    cell_of(block);
  }
  for (size_t index = 0; index < cells_.size(); ++index) {
    const Cell& cell = cells_[index];
    const auto process = static_cast<ProcessId>(cell.groups[by_process]);
    if (roster.first_like(process) != process) continue;
    const auto peak_of = [&](Grouping grouping) {
      return gauges_[grouping][cell.groups[grouping]].peak_bytes;
    };
    const uint64_t total_bytes = course_.peak_bytes();
    sink(fact_of(static_cast<CellId>(index),
                 past::Ceilings{peak_of(by_site), cell.groups[by_tag], peak_of(by_tag),
                                roster.is_merged(process) ? total_bytes : peak_of(by_process), total_bytes}));
    for (const past::Churn& churn : cell.churns) {
      if (churn.count != 0) sink(fact_of(static_cast<CellId>(index), churn));
    }
  }

  // In order, they compress well.
  std::vector<std::pair<RemnantKey, past::Remnant>> remnants(remnants_.begin(), remnants_.end());
  std::ranges::sort(remnants, {}, [](const auto& entry) -> const RemnantKey& { return entry.first; });
  for (const auto& [key, remnant] : remnants) {
    sink({remnant,
          kind_,
          {.site = std::get<SiteId>(key),
           .thread = std::get<ThreadId>(key),
           .process = std::get<ProcessId>(key)}});
  }
}

}  // namespace memlog::keep
