#include "compare/matching.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/shown_name.h"
#include "symbols/demangle.h"

namespace memlog {
namespace {

using Entries = std::vector<const Snapshot::Entry*>;

struct Sides {
  Entries before;
  Entries after;
};

std::set<std::string_view> builds_of(const Snapshot& snapshot, std::string_view module) {
  std::set<std::string_view> builds;
  for (const ModuleBuild& build : snapshot.modules) {
    if (build.name == module) builds.insert(build.build_id);
  }
  return builds;
}

std::set<std::string_view> names_of(const Entries& entries) {
  std::set<std::string_view> names;
  for (const auto* entry : entries) names.insert(entry->name);
  return names;
}

/// Without build ids, code has stayed in place if all of the baseline's addresses are still there.
bool has_moved(const Snapshot& before, const Snapshot& after, std::string_view module, const Sides& rows) {
  const auto builds = builds_of(before, module);
  if (!builds.empty() && !builds.contains("") && builds == builds_of(after, module)) return false;
  return !std::ranges::includes(names_of(rows.after), names_of(rows.before));
}

/// From 0 for equal figures to 1.
double distance(const Figures& a, const Figures& b) {
  double sum = 0;
  for (const Measure& measure : measures) {
    const auto [low, high] = std::minmax(a.*measure.member, b.*measure.member);
    if (high > 0) sum += static_cast<double>(high - low) / static_cast<double>(high);
  }
  return sum / measures.size();
}

/// Moves each pair of rows with the same key from `rows` to `matches`.
template <class KeyOf>
void match_equal(Sides& rows, KeyOf key_of, std::vector<Match>& matches) {
  std::multimap<decltype(key_of(*rows.before[0])), const Snapshot::Entry*> waiting;
  for (const auto* entry : rows.before) waiting.emplace(key_of(*entry), entry);
  std::erase_if(rows.after, [&](const auto* entry) {
    const auto found = waiting.find(key_of(*entry));
    if (found == waiting.end()) return false;
    matches.push_back({found->second, entry});
    waiting.erase(found);
    return true;
  });
  rows.before.clear();
  for (const auto& [key, entry] : waiting) rows.before.push_back(entry);
}

void match_within(double tolerance, Sides& rows, std::vector<Match>& matches) {
  std::erase_if(rows.after, [&](const auto* entry) {
    const auto distance_to = [&](const auto* other) { return distance(entry->figures, other->figures); };
    const auto nearest = std::ranges::min_element(rows.before, {}, distance_to);
    if (nearest == rows.before.end() || distance_to(*nearest) > tolerance) return false;
    matches.push_back({*nearest, entry});
    rows.before.erase(nearest);
    return true;
  });
}

/// Close pairs go first, so that a row that changed can't take the partner of one that didn't.
void match_by_figures(Sides& rows, std::vector<Match>& matches) {
  const auto figures_of = [](const Snapshot::Entry& entry) {
    const Figures& figures = entry.figures;
    return std::array{figures.peak_bytes, figures.allocated_bytes, figures.allocations, figures.live_bytes};
  };
  match_equal(rows, figures_of, matches);
  for (const double tolerance : {0.01, 0.05, 0.2, 0.5}) match_within(tolerance, rows, matches);
}

/// A packed log has the names of the memlog that packed it, which may have left them mangled, and a function
/// may be folded with another in one build alone.
void match_respelled(Sides& rows, std::vector<Match>& matches) {
  std::map<std::string, const Snapshot::Entry*, std::less<>> waiting;
  for (const auto* entry : rows.before) {
    for (const std::string_view name : twin_names_in(entry->name))
      waiting.emplace(demangle(name).function, entry);
  }
  std::set<const Snapshot::Entry*> taken;
  std::erase_if(rows.after, [&](const auto* entry) {
    return std::ranges::any_of(twin_names_in(entry->name), [&](std::string_view name) {
      const auto found = waiting.find(name);
      if (found == waiting.end() || !taken.insert(found->second).second) return false;
      matches.push_back({found->second, entry});
      return true;
    });
  });
  std::erase_if(rows.before, [&](const auto* entry) { return taken.contains(entry); });
}

}  // namespace

std::vector<Match> match_rows(const Snapshot& before, const Snapshot& after) {
  std::map<std::string_view, Sides> by_module;
  for (const auto& entry : before.rows) by_module[module_of_unnamed(entry.name)].before.push_back(&entry);
  for (const auto& entry : after.rows) by_module[module_of_unnamed(entry.name)].after.push_back(&entry);

  std::vector<Match> matches;
  for (auto& [module, rows] : by_module) {
    if (!module.empty() && has_moved(before, after, module, rows)) {
      match_by_figures(rows, matches);
    } else {
      match_equal(
          rows, [](const Snapshot::Entry& entry) { return std::string_view(entry.name); }, matches);
    }
    if (module.empty() && before.by != GroupBy::thread && before.by != GroupBy::process)
      match_respelled(rows, matches);
    for (const auto* entry : rows.before) matches.push_back({entry, nullptr});
    for (const auto* entry : rows.after) matches.push_back({nullptr, entry});
  }
  return matches;
}

}  // namespace memlog
