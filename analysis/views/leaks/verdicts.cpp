#include "views/leaks/verdicts.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "views/parts/birth.h"
#include "views/parts/filter.h"
#include "views/parts/snapshots.h"

namespace memlog {
namespace {

bool is_lost(Fate fate) { return fate != Fate::reachable && fate != Fate::hidden; }

auto name_of(const CycleMember& member) { return std::tie(member.type, member.line, member.tag); }

/// Sums the cycles that have the same kinds of member, as a leak makes thousands of them.
class CycleTally {
 public:
  CycleTally(const ViewContext& context, const ObjectGraph& graph, const std::vector<bool>& is_kept)
      : context_(context), graph_(graph), is_kept_(is_kept) {}

  void add(std::span<const Node> blocks) {
    if (std::ranges::none_of(blocks, [&](Node block) { return is_kept_[graph_.origin_of(block)]; })) return;
    std::map<uint32_t, std::pair<uint64_t, uint64_t>> sums;
    for (const Node block : blocks) {
      auto& [bytes, count] = sums[kind_of(graph_.origin_of(block))];
      bytes += graph_.size_bytes(block);
      ++count;
    }
    std::vector<uint32_t> kinds;
    kinds.reserve(sums.size());
    for (const auto& [kind, sum] : sums) kinds.push_back(kind);
    LostCycle& cycle = cycles_[kinds];
    if (cycle.cycles++ == 0) {
      for (const uint32_t kind : kinds) cycle.members.push_back(kinds_[kind]);
    }
    auto member = cycle.members.begin();
    for (const auto& [kind, sum] : sums) {
      member->bytes += sum.first;
      member++->blocks += sum.second;
      cycle.bytes += sum.first;
      cycle.blocks += sum.second;
    }
  }

  std::vector<LostCycle> cycles() && {
    std::vector<LostCycle> all;
    all.reserve(cycles_.size());
    for (auto& [kinds, cycle] : cycles_) all.push_back(std::move(cycle));
    return all;
  }

 private:
  uint32_t kind_of(uint32_t origin_number) {
    const auto [known, is_new_origin] = kinds_by_origin_.try_emplace(origin_number);
    if (!is_new_origin) return known->second;
    const BlockOrigin& origin = graph_.origins()[origin_number];
    const Names names{context_.snapshots.names().type_of(origin.site, origin.first_word),
                      context_.attributor.label(origin.site, GroupBy::tag),
                      context_.attributor.label(origin.site, GroupBy::line)};
    const auto [kind, is_new] = kinds_by_names_.try_emplace(names, static_cast<uint32_t>(kinds_.size()));
    if (is_new) kinds_.push_back({std::string(names[0]), std::string(names[1]), std::string(names[2])});
    return known->second = kind->second;
  }

  using Names = std::array<std::string_view, 3>;

  const ViewContext& context_;
  const ObjectGraph& graph_;
  const std::vector<bool>& is_kept_;
  absl::flat_hash_map<uint32_t, uint32_t> kinds_by_origin_;
  std::map<Names, uint32_t> kinds_by_names_;
  std::vector<CycleMember> kinds_;
  std::map<std::vector<uint32_t>, LostCycle> cycles_;
};

}  // namespace

Verdicts::Verdicts(const ViewContext& context, const ObjectGraph& graph, bool lacks_blocks)
    : has_groups_(context.catalog.sites.size()) {
  const std::vector<BlockOrigin>& origins = graph.origins();
  std::vector<bool> is_kept;
  std::vector<std::string_view> types(context.query.by == GroupBy::type ? origins.size() : 0);
  for (const BlockOrigin& origin : origins) {
    if (!types.empty() && context.attributor.type_in_stack(origin.site).empty())
      types[is_kept.size()] = context.snapshots.names().class_at(origin.first_word);
    is_kept.push_back(origin.birth != birth::after_window &&
                      context.filter.keeps(MemoryKind::heap, graph.block_of(origin)));
  }

  CycleTally cycles(context, graph, is_kept);
  const std::vector<Fate> fates = find_fates(
      graph.edges(), graph.block_count(),
      [&](Node block) { return context.attributor.is_suppressed(origins[graph.origin_of(block)].site); },
      [&](std::span<const Node> blocks) { cycles.add(blocks); });
  summary_.cycles = std::move(cycles).cycles();
  summary_.is_least = lacks_blocks;

  for (Node block = 0; block < graph.block_count(); ++block) {
    const uint32_t number = graph.origin_of(block);
    if (!is_kept[number]) continue;
    const uint64_t size_bytes = graph.size_bytes(block);
    const Verdict verdict{fates[block], types.empty() ? std::string_view() : types[number]};
    const bool is_reached = verdict.fate == Fate::reachable;
    (is_reached ? summary_.reachable_bytes : summary_.unreached_bytes) += size_bytes;
    ++(is_reached ? summary_.reachable_blocks : summary_.unreached_blocks);
    if (is_reached && verdict.type.empty()) continue;
    const BlockOrigin& origin = origins[number];
    has_groups_[index_of(origin.site)] = true;
    ++group_of({origin.site, origin.thread, origin.birth, size_bytes}, verdict).blocks;
  }
}

Verdicts::Group& Verdicts::group_of(const Likeness& likeness, const Verdict& verdict) {
  uint32_t* link = &first_groups_.try_emplace(likeness, no_group).first->second;
  // The lost come first: if fewer blocks survive than the snapshot saw, it was the others that were freed.
  const auto rank = [](const Verdict& of) {
    return std::tuple(of.fate == Fate::reachable, of.fate, of.type);
  };
  while (*link != no_group && rank(groups_[*link].verdict) < rank(verdict)) link = &groups_[*link].next;
  if (*link != no_group && rank(groups_[*link].verdict) == rank(verdict)) return groups_[*link];
  const uint32_t next = std::exchange(*link, static_cast<uint32_t>(groups_.size()));
  return groups_.emplace_back(Group{.verdict = verdict, .next = next});
}

Verdicts::Verdict Verdicts::take(const Block& survivor) {
  if (index_of(survivor.site) >= has_groups_.size() || !has_groups_[index_of(survivor.site)]) return {};
  const auto first =
      first_groups_.find(Likeness{survivor.site, survivor.thread, survivor.birth, survivor.size_bytes});
  if (first == first_groups_.end()) return {};
  for (uint32_t index = first->second; index != no_group; index = groups_[index].next) {
    Group& group = groups_[index];
    if (group.taken == group.blocks) continue;
    ++group.taken;
    return group.verdict;
  }
  return {};
}

void Verdicts::rewind() {
  for (Group& group : groups_) group.taken = 0;
}

void Verdicts::describe(Reachability& reachability) const {
  reachability.is_least |= summary_.is_least;
  reachability.reachable_bytes += summary_.reachable_bytes;
  reachability.reachable_blocks += summary_.reachable_blocks;
  reachability.unreached_bytes += summary_.unreached_bytes;
  reachability.unreached_blocks += summary_.unreached_blocks;
  bool has_cycles = false;
  for (const auto& [likeness, first] : first_groups_) {
    for (uint32_t index = first; index != no_group; index = groups_[index].next) {
      const Group& group = groups_[index];
      if (!is_lost(group.verdict.fate)) continue;
      reachability.freed_later_blocks += group.blocks - group.taken;
      reachability.freed_later_bytes += (group.blocks - group.taken) * likeness.size_bytes;
      has_cycles |= group.verdict.fate == Fate::on_cycle && group.taken != 0;
    }
  }
  if (has_cycles)
    reachability.cycles.insert(reachability.cycles.end(), summary_.cycles.begin(), summary_.cycles.end());
}

void merge_cycles(std::vector<LostCycle>& cycles) {
  const auto by_name = [](const CycleMember& a, const CycleMember& b) { return name_of(a) < name_of(b); };
  const auto precedes = [&](const LostCycle& a, const LostCycle& b) {
    return std::ranges::lexicographical_compare(a.members, b.members, by_name);
  };
  for (LostCycle& cycle : cycles) std::ranges::sort(cycle.members, by_name);
  std::ranges::sort(cycles, precedes);
  std::vector<LostCycle> merged;
  for (LostCycle& cycle : cycles) {
    if (merged.empty() || precedes(merged.back(), cycle)) {
      merged.push_back(std::move(cycle));
      continue;
    }
    LostCycle& sum = merged.back();
    sum.cycles += cycle.cycles;
    sum.bytes += cycle.bytes;
    sum.blocks += cycle.blocks;
    for (size_t i = 0; i < sum.members.size(); ++i) {
      sum.members[i].bytes += cycle.members[i].bytes;
      sum.members[i].blocks += cycle.members[i].blocks;
    }
  }
  for (LostCycle& cycle : merged)
    std::ranges::stable_sort(cycle.members, std::greater{}, &CycleMember::bytes);
  std::ranges::stable_sort(merged, std::greater{}, &LostCycle::bytes);
  cycles = std::move(merged);
}

}  // namespace memlog
