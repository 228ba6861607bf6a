#include "compare/moves.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <utility>
#include "base/shown_name.h"

namespace memlog {
namespace {

using Entry = Snapshot::Entry;

/// Figures agree within this share of the larger, or within the noise.
constexpr double tolerance = 0.1;
/// The search is quadratic, and only large rows can break a budget.
constexpr size_t most_candidates = 2000;

/// How far apart, from 0, if each figure agrees. Small rows all lie within the noise, so they must be equal.
std::optional<double> disagreement(const Change& pair, NoiseFloor noise) {
  double sum = 0;
  bool is_large = false;
  for (const Measure& measure : measures) {
    const auto [low, high] = std::minmax(pair.before.*measure.member, pair.after.*measure.member);
    if (high == 0) continue;
    const double share = static_cast<double>(high - low) / static_cast<double>(high);
    if (share > tolerance && high - low > noise.of(pair, measure)) return std::nullopt;
    is_large |= low > (measure.is_bytes ? noise.bytes : noise.allocations);
    sum += share;
  }
  return is_large || sum == 0 ? std::optional(sum) : std::nullopt;
}

template <class Item, class Size>
void keep_largest(std::vector<Item*>& items, Size size) {
  std::ranges::stable_sort(items, std::greater{}, size);
  items.resize(std::min(items.size(), most_candidates));
}

/// Calls `join` for pairs that have a `distance`, the closest first, and once at most for each item.
template <class Item, class Distance, class Join>
void pair_off(const std::vector<Item*>& left, const std::vector<Item*>& right, Distance distance, Join join) {
  std::vector<std::tuple<double, size_t, size_t>> pairs;
  for (size_t i = 0; i < left.size(); ++i) {
    for (size_t j = 0; j < right.size(); ++j) {
      if (const std::optional<double> apart = distance(*left[i], *right[j])) pairs.emplace_back(*apart, i, j);
    }
  }
  std::ranges::sort(pairs);
  std::vector<bool> left_taken(left.size());
  std::vector<bool> right_taken(right.size());
  for (const auto& [apart, i, j] : pairs) {
    if (left_taken[i] || right_taken[j]) continue;
    left_taken[i] = right_taken[j] = true;
    join(*left[i], *right[j]);
  }
}

uint64_t size_of(const Figures& figures) { return std::max(figures.allocated_bytes, figures.live_bytes); }

/// What `to` has more than `from`, in the figures that add up.
Figures gain(const Figures& from, const Figures& to) {
  Figures more;
  for (const Measure& measure : measures) {
    if (measure.member != &Figures::peak_bytes)
      more.*measure.member = to.*measure.member - std::min(from.*measure.member, to.*measure.member);
  }
  return more;
}

/// Functions without one have been matched by their figures already, if their module was rebuilt.
bool has_name(std::string_view row) { return module_of_unnamed(row).empty(); }

void drop_empty(std::vector<Match>& matches) {
  std::erase_if(matches,
                [](const Match& match) { return match.before == nullptr && match.after == nullptr; });
}

}  // namespace

void match_renamed(std::vector<Match>& matches, NoiseFloor noise) {
  std::vector<Match*> gone;
  std::vector<Match*> come;
  for (Match& match : matches) {
    if (!has_name((match.before != nullptr ? match.before : match.after)->name)) continue;
    if (match.after == nullptr) gone.push_back(&match);
    if (match.before == nullptr) come.push_back(&match);
  }
  keep_largest(gone, [](const Match* match) { return size_of(match->before->figures); });
  keep_largest(come, [](const Match* match) { return size_of(match->after->figures); });
  const auto distance = [&](const Match& went, const Match& came) {
    return disagreement({.name = {},
                         .before = went.before->figures,
                         .after = came.after->figures,
                         .error = joint_error(went.before->error, came.after->error)},
                        noise);
  };
  pair_off(gone, come, distance, [](Match& went, Match& came) {
    came.before = std::exchange(went.before, nullptr);
    came.is_renamed = true;
  });
  drop_empty(matches);
}

void match_shifted_lines(std::vector<Match>& matches) {
  const auto key_of = [](const Entry& entry) {
    const Figures& figures = entry.figures;
    return std::tuple(std::string_view(entry.name).substr(0, entry.name.rfind(':')), figures.allocated_bytes,
                      figures.allocations);
  };
  const auto is_settled = [&](const Match& match) {
    return match.before != nullptr && match.after != nullptr && key_of(*match.before) == key_of(*match.after);
  };
  std::multimap<decltype(key_of({})), Match*> waiting;
  for (Match& match : matches) {
    if (match.before != nullptr && !is_settled(match)) waiting.emplace(key_of(*match.before), &match);
  }
  std::vector<Match> shifted;
  for (Match& match : matches) {
    if (match.after == nullptr || is_settled(match)) continue;
    const auto found = waiting.find(key_of(*match.after));
    if (found == waiting.end()) continue;
    shifted.push_back({std::exchange(found->second->before, nullptr), std::exchange(match.after, nullptr)});
    waiting.erase(found);
  }
  matches.insert(matches.end(), shifted.begin(), shifted.end());
  drop_empty(matches);
}

void mark_transfers(std::vector<Change>& changes, NoiseFloor noise) {
  std::vector<Change*> givers;
  std::vector<Change*> takers;
  for (Change& change : changes) {
    if (change.presence == Presence::unlisted || !has_name(change.name)) continue;
    (change.after.allocations < change.before.allocations ? givers : takers).push_back(&change);
  }
  keep_largest(givers, [](const Change* change) { return size_of(gain(change->after, change->before)); });
  keep_largest(takers, [](const Change* change) { return size_of(gain(change->before, change->after)); });
  const auto distance = [&](const Change& giver, const Change& taker) -> std::optional<double> {
    // Between two rows that stay, it is one that grew and one that shrank.
    if ((giver.presence == Presence::removed) == (taker.presence == Presence::added)) return std::nullopt;
    Change moved{.name = {},
                 .before = gain(giver.after, giver.before),
                 .after = gain(taker.before, taker.after),
                 .error = joint_error(giver.error, taker.error)};
    if (moved.after.allocations == 0) return std::nullopt;
    // The blocks that moved can have added no more than the giver's whole peak.
    moved.after.peak_bytes =
        taker.after.peak_bytes - std::min(taker.before.peak_bytes, taker.after.peak_bytes);
    moved.before.peak_bytes = std::min(moved.after.peak_bytes, giver.before.peak_bytes);
    return disagreement(moved, noise);
  };
  pair_off(givers, takers, distance, [](const Change& giver, Change& taker) {
    taker.took_from = giver.name;
    taker.taken = gain(giver.after, giver.before);
    taker.taken.peak_bytes = giver.before.peak_bytes;
  });
}

}  // namespace memlog
