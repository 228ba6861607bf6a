#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/names.h"
#include "base/shown_name.h"
#include "compare/matching.h"
#include "compare/moves.h"
#include "compare/snapshot.h"
#include "compare/stack_changes.h"
#include "memlog/analysis/error.h"
#include "views/table.h"

namespace memlog {
namespace {

using Entry = Snapshot::Entry;

void add(Entry& sum, const Entry& entry) {
  for (const Measure& measure : measures) sum.figures.*measure.member += entry.figures.*measure.member;
  sum.error = joint_error(sum.error, entry.error);
}

/// `name` without a last part that is a number between `open` and `close`.
std::string_view without_number(std::string_view name, std::string_view open, std::string_view close) {
  if (!name.ends_with(close)) return name;
  const std::string_view inside = name.substr(0, name.size() - close.size());
  const std::string_view rest = inside.substr(0, inside.find_last_not_of("0123456789") + 1);
  return rest != inside && rest.ends_with(open) ? rest.substr(0, rest.size() - open.size()) : name;
}

/// Process and thread ids differ in every run, so `worker (41)` and `worker (42) #2` both become `worker`.
std::string without_id(std::string_view name) {
  return std::string(without_number(without_number(name, " #", ""), " (", ")"));
}

Snapshot with_lasting_names(Snapshot snapshot) {
  const bool has_ids =
      snapshot.by == GroupBy::process || snapshot.by == GroupBy::thread || snapshot.view == View::holders;
  std::map<std::string, Entry> sums;
  for (const Entry& row : snapshot.rows) {
    Entry& sum = sums[has_ids ? without_id(row.name) : row.name];
    add(sum, row);
    sum.shown_name = row.shown_name;
    sum.stacks.insert(sum.stacks.end(), row.stacks.begin(), row.stacks.end());
  }
  snapshot.rows.clear();
  for (const auto& [name, sum] : sums)
    snapshot.rows.push_back({name, sum.figures, sum.error, sum.shown_name, sum.stacks});
  return snapshot;
}

Change change_between(const Entry& before, const Entry& after, Presence presence) {
  const Entry& named = presence == Presence::removed ? before : after;
  return {named.name,      presence, before.figures, after.figures, joint_error(before.error, after.error),
          named.shown_name};
}

/// All that is known of a row that the baseline folded away is that it had no more than their sum.
Change change_of_unlisted(const Entry& sum, const Entry& after) {
  Change change = change_between(sum, after, Presence::unlisted);
  for (const Measure& measure : measures) {
    change.before.*measure.member = std::min(change.before.*measure.member, change.after.*measure.member);
  }
  return change;
}

/// Whether rows are named for code, which may be renamed or moved.
bool names_code(const Snapshot& snapshot) {
  return snapshot.by != GroupBy::size && snapshot.by != GroupBy::thread && snapshot.by != GroupBy::process;
}

std::vector<Change> changes_of_rows(const Snapshot& before, const Snapshot& after, NoiseFloor noise) {
  std::vector<Match> matches = match_rows(before, after);
  if (after.by == GroupBy::line) match_shifted_lines(matches);
  if (names_code(after)) match_renamed(matches, noise);
  std::vector<Change> changes;
  Entry rest{"other", {}, {}};
  for (const auto [old_row, new_row, is_renamed] : matches) {
    if (new_row == nullptr) {
      changes.push_back(change_between(*old_row, {}, Presence::removed));
    } else if (old_row != nullptr) {
      changes.push_back(change_between(*old_row, *new_row, Presence::both));
      if (is_renamed) changes.back().former_name = shown_name_of(*old_row);
    } else if (before.unlisted) {
      changes.push_back(change_of_unlisted(*before.unlisted, *new_row));
      add(rest, *new_row);
    } else {
      changes.push_back(change_between({}, *new_row, Presence::added));
    }
    if (changes.back().before != changes.back().after)
      changes.back().stacks = stack_changes(old_row, new_row);
  }
  if (names_code(after)) mark_transfers(changes, noise);
  if (before.unlisted) {
    // Peaks don't add up, so the sum is judged on the other figures.
    rest.figures.peak_bytes = before.unlisted->figures.peak_bytes;
    changes.push_back(change_between(*before.unlisted, rest, Presence::both));
  }
  return changes;
}

/// A figure of which nothing was sampled comes with no error, though it is no surer for that. Its error is
/// what sampling would give if the row were still as `other` has it.
void allow_for_unsampled(Change& change, const Figures& sampled, const Figures& other,
                         uint64_t sample_bytes) {
  if (sample_bytes == 0) return;
  const auto allocations = static_cast<double>(std::max<uint64_t>(other.allocations, 1));
  const double block_bytes = std::max(1.0, static_cast<double>(other.allocated_bytes) / allocations);
  const double odds_of_a_miss = 1 / std::expm1(block_bytes / static_cast<double>(sample_bytes));
  for (const Measure& measure : measures) {
    if (sampled.*measure.member != 0) continue;
    const double variance =
        static_cast<double>(other.*measure.member) * (measure.is_bytes ? block_bytes : 1) * odds_of_a_miss;
    uint64_t& error = change.error.*measure.member;
    error = std::max(error, static_cast<uint64_t>(std::min(std::round(std::sqrt(variance)), 0x1p60)));
  }
}

const Measure& measure_for(SortBy sort) {
  switch (sort) {
    case SortBy::peak:
    case SortBy::at_peak: return measures[0];
    case SortBy::allocated: return measures[1];
    case SortBy::count:
    case SortBy::temporary: return measures[2];
    default: return measures[3];
  }
}

/// By the figure that `sort` names, then by the others; but noise in one never outranks a real change.
void sort_largest_first(std::vector<Change>& changes, SortBy sort, NoiseFloor noise) {
  const std::array order{measure_for(sort), measures[0], measures[1], measures[2], measures[3]};
  const auto rank = [&](const Change& change) {
    std::array<uint64_t, 2 * order.size()> sizes{};
    for (size_t i = 0; i < order.size(); ++i) {
      const auto size = static_cast<uint64_t>(std::abs(change.difference(order[i])));
      sizes[size > noise.of(change, order[i]) ? i : order.size() + i] = size;
    }
    return sizes;
  };
  std::ranges::stable_sort(changes, std::greater{}, rank);
}

std::vector<std::string> warnings_about(const Snapshot& before, const Snapshot& after) {
  std::vector<std::string> warnings;
  if (before.lost_events) {
    warnings.push_back(
        fmt::format("the baseline {} lacks events, so its figures are too low", before.source));
  } else if (!before.complete) {
    warnings.push_back(fmt::format("the baseline {} is of an incomplete run", before.source));
  }
  if (before.selection != after.selection) {
    const auto flags = [](const Snapshot& snapshot) {
      return snapshot.selection.empty() ? "no filter or rule"
                                        : fmt::to_string(fmt::join(snapshot.selection, " "));
    };
    warnings.push_back(fmt::format("the baseline {} was made with {}, and this report with {}", before.source,
                                   flags(before), flags(after)));
  }
  if (before.unlisted) {
    warnings.push_back(fmt::format(
        "the baseline {} has its smaller rows only as a sum, so small changes in them can't be seen; make it "
        "with --top 0",
        before.source));
  }
  return warnings;
}

}  // namespace

Comparison compare(const Snapshot& before, const Snapshot& after, SortBy sort, NoiseFloor noise) {
  if (before.view != after.view || before.by != after.by) {
    throw Error(fmt::format(
        "{}: the baseline was made with --view {} --by {}, and this report with --view {} --by {}",
        before.source, name_of(before.view), name_of(before.by), name_of(after.view), name_of(after.by)));
  }
  if (after.view == View::holders && !(before.has_reachability && after.has_reachability)) {
    throw Error(
        fmt::format("{} has no snapshot that tells who holds its blocks, so holders can't be compared",
                    before.has_reachability ? "this run" : "the baseline " + before.source));
  }
  Comparison comparison;
  comparison.is_of_holders = after.view == View::holders;
  if (after.view == View::leaks && before.has_reachability)
    comparison.unreachable_before_bytes = before.unreachable_bytes;
  if (after.view == View::leaks && after.has_reachability)
    comparison.unreachable_after_bytes = after.unreachable_bytes;
  comparison.baseline = before.source;
  comparison.noise = noise;
  comparison.before = before.certainty;
  comparison.after = after.certainty;
  comparison.live_label = after.live_label;
  comparison.warnings = warnings_about(before, after);
  comparison.total = change_between(before.total, after.total, Presence::both);
  comparison.total.name = "total";
  comparison.rows = changes_of_rows(with_lasting_names(before), with_lasting_names(after), noise);
  comparison.knows_stacks = before.has_stacks;
  for (const Change& change : comparison.rows) {
    if (!change.former_name.empty())
      comparison.renamed.emplace_back(change.former_name, shown_name_of(change));
  }
  comparison.unchanged_rows =
      std::erase_if(comparison.rows, [](const Change& change) { return change.before == change.after; });
  const auto widen_error = [&](Change& change) {
    allow_for_unsampled(change, change.before, change.after, before.sample_bytes);
    allow_for_unsampled(change, change.after, change.before, after.sample_bytes);
  };
  widen_error(comparison.total);
  std::ranges::for_each(comparison.rows, widen_error);
  sort_largest_first(comparison.rows, sort, noise);
  return comparison;
}

}  // namespace memlog
