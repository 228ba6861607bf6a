#include "views/memory/symptoms.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/certainty.h"
#include "base/place.h"
#include "base/units.h"
#include "views/parts/frame_table.h"
#include "views/parts/shown_names.h"

namespace memlog {

using namespace std::chrono_literals;

Finding Symptoms::finding_at(SiteId site, Finding::Kind kind, uint64_t bytes,
                             const std::string& predicate) const {
  const GroupBy by = goes_by_site(report_.by) ? report_.by : GroupBy::tag;
  std::vector<Frame> frames;
  StackUsage stack;
  FrameTable(context_, frames).describe_for_place(context_.catalog.sites[site].stack, stack);
  const Place place(frames, stack);
  const std::string& row = context_.attributor.label(site, by);
  ShownNames names;
  names.add(context_.attributor, site, by, 1);
  const std::string shown = names.of(row);
  Finding finding{kind, row, bytes,
                  fmt::format("{} {}{}.", shown.empty() ? row : shown, predicate, place.clause(row))};
  place.locate(finding);
  return finding;
}

/// A batch job also grows for as long as it runs. So a short run counts only if there is a line of the user's
/// to change, and if the program looks paced by requests: it has threads, runs on, or is far from flat out.
bool Symptoms::counts(const GrowthWatch::Grower& grower, SiteId site) const {
  constexpr double flat_out_events_per_second = 100'000;
  const std::chrono::duration<double> length = grower.stretch.to - grower.stretch.from;
  const auto has_threads = [](const Process& process) { return process.threads.size() > 1; };
  const bool is_paced = report_.still_running || std::ranges::any_of(report_.processes, has_threads) ||
                        grower.events < flat_out_events_per_second * length.count();
  return length >= 10s ||
         (length >= 200ms && is_paced && context_.attributor.ownership(site) != Ownership::unconnected);
}

void Symptoms::find_growth(const GrowthWatch::Growers& growers) {
  const bool has_rows = goes_by_site(report_.by);
  using Suspect = std::pair<const GrowthWatch::Grower*, SiteId>;
  std::map<std::string, Suspect> suspects;
  const auto suspect = [&](const GrowthWatch::Grower& grower, SiteId site) {
    Suspect& largest = suspects[context_.attributor.label(site, has_rows ? report_.by : GroupBy::tag)];
    if (largest.first == nullptr || grower.bytes > largest.first->bytes) largest = {&grower, site};
  };
  for (const GrowthWatch::Grower& grower : growers.sites) {
    const auto site = static_cast<SiteId>(grower.id);
    if (!counts(grower, site)) continue;
    growth_by_site_[site] = grower.bytes;
    suspect(grower, site);
  }
  for (const GrowthWatch::Grower& grower : has_rows ? growers.rows : std::span<const GrowthWatch::Grower>()) {
    const auto gain_of = [&](const std::pair<SiteId, uint64_t>& gain) {
      return index_of(rows_.row_of({.site = gain.first})) == grower.id ? gain.second : 0;
    };
    const auto largest = std::ranges::max_element(grower.gains, {}, gain_of);
    if (largest == grower.gains.end() || gain_of(*largest) == 0 || !counts(grower, largest->first)) continue;
    // A row that began to grow well before its own stack did has some start-up in its gain.
    const auto stack = std::ranges::find(growers.sites, index_of(largest->first), &GrowthWatch::Grower::id);
    const Duration lead =
        stack != growers.sites.end() ? stack->stretch.from - grower.stretch.from : Duration{};
    if (lead < (grower.stretch.to - grower.stretch.from) / 20) suspect(grower, largest->first);
  }

  const Certainty certainty = certainty_of(report_);
  for (const auto& [name, found] : suspects) {
    const auto [grower, site] = found;
    if (has_rows) growth_by_row_[rows_.row_of({.site = site})] = grower->bytes;
    Finding& finding = findings_.emplace_back(
        finding_at(site, Finding::Kind::growing, grower->bytes,
                   fmt::format("keeps growing, by {} in {}", certainty.bytes(grower->bytes),
                               format_duration(grower->stretch.to - grower->stretch.from))));
    finding.stretch = grower->stretch;
  }
  std::ranges::stable_sort(findings_, std::greater{}, &Finding::bytes);
}

/// By figures that every report has anyway: many blocks, of which few are ever live at once. At some 40 ns
/// for a block, the least rate is 2% of a core.
void Symptoms::find_churn(const SiteSums& sites) {
  constexpr uint64_t least_allocations = 25'000;
  constexpr uint64_t least_turnover = 200;
  constexpr double least_per_second = 500'000;
  if (!goes_by_site(report_.by)) return;
  std::map<RowId, std::pair<uint64_t, SiteId>> heaviest;
  for (size_t row = 0; row < usages_.size(); ++row) {
    const Usage& usage = usages_[row];
    if (usage.allocations >= least_allocations && usage.allocated_bytes / least_turnover >= usage.peak_bytes)
      heaviest.try_emplace(static_cast<RowId>(row));
  }
  for (size_t index = 0; index < sites.sums().size() && !heaviest.empty(); ++index) {
    const std::pair site(sites.sums()[index].allocated_bytes, static_cast<SiteId>(index));
    const auto row = site.first != 0 ? heaviest.find(rows_.row_of({.site = site.second})) : heaviest.end();
    if (row != heaviest.end()) row->second = std::max(row->second, site);
  }
  std::erase_if(heaviest, [&](const auto& row) {
    return row.second.first == 0 || context_.attributor.ownership(row.second.second) != Ownership::own;
  });

  double allocations = 0;
  const auto allocations_of = [&](const auto& row) { return usages_[index_of(row.first)].allocations; };
  for (const auto& row : heaviest) allocations += static_cast<double>(allocations_of(row));
  if (heaviest.empty() ||
      allocations < least_per_second * std::chrono::duration<double>(report_.to - report_.from).count())
    return;
  const auto& [row, site] = *std::ranges::max_element(heaviest, {}, allocations_of);
  const Usage& usage = usages_[index_of(row)];
  const Certainty certainty = certainty_of(report_);
  findings_.push_back(
      finding_at(site.second, Finding::Kind::churn, usage.allocated_bytes,
                 fmt::format("churns: it never holds more than {}, yet allocates {} in {}",
                             certainty.bytes(usage.peak_bytes), certainty.bytes(usage.allocated_bytes),
                             certainty.about(format_count_of(usage.allocations, "block")))));
  findings_.back().view = View::churn;
}

}  // namespace memlog
