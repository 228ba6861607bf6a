#include "views/parts/row_details.h"

#include <algorithm>

#include <utility>
#include "views/parts/frame_table.h"
#include "views/table.h"

namespace memlog {

uint32_t RowStacks::look_up(RowId row, SiteId site) {
  const StackId stack = equal_stacks_.first_like(context_.catalog.sites[site].stack);
  const auto [entry, is_new] =
      indexes_.try_emplace(index_of(row) << 32 | index_of(stack), static_cast<uint32_t>(pairs_.size()));
  if (is_new) pairs_.emplace_back(row, stack);
  if (index_of(site) >= recent_.size()) recent_.resize(context_.catalog.sites.size());
  recent_[index_of(site)] = {row, entry->second};
  return entry->second;
}

void RowStacks::fill(const Ranking& ranking, const RowIndex& rows,
                     const std::function<StackUsage(uint32_t index)>& describe, Report& report) {
  const std::vector<uint32_t> places = ranking.places(rows.size());
  std::vector<std::vector<std::pair<Usage, uint32_t>>> contests(ranking.shown.size() + 1);
  for (uint32_t index = 0; index < pairs_.size(); ++index) {
    const Usage usage = describe(index).usage;
    if (!is_idle(usage)) contests[places[index_of(pairs_[index].first)]].emplace_back(usage, index);
  }

  const Query& query = context_.query;
  FrameTable frames(context_, report.frames);
  charted_.clear();
  std::vector<size_t> places_of_charted;
  for (size_t place = 0; place < report.rows.size(); ++place) {
    auto& contest = contests[place];
    // Leaks are met in the order of their addresses, which must not settle a tie: a packed log has none.
    std::ranges::sort(contest, [&](const auto& a, const auto& b) {
      const auto [a_row, a_stack] = pairs_[a.second];
      const auto [b_row, b_stack] = pairs_[b.second];
      return a_stack != b_stack ? a_stack < b_stack : rows.precedes(a_row, b_row);
    });
    std::ranges::stable_sort(
        contest, [&](const auto& a, const auto& b) { return outranks(a.first, b.first, query.sort); });
    // Among the blocks that are never freed, those of start-up would bury a leak.
    if (shows_survivors(query.view) && !report.reachability)
      std::stable_partition(contest.begin(), contest.end(),
                            [](const auto& entry) { return entry.first.steady_growth_bytes != 0; });
    contest.resize(std::min(contest.size(), query.stacks_per_row));
    std::vector<StackUsage>& stacks = report.rows[place].stacks;
    stacks.reserve(contest.size());
    for (const auto& [usage, index] : contest) {
      frames.describe(pairs_[index].second, stacks.emplace_back(describe(index)));
      if (context_.question.charted_stacks == 0 || usage.peak_bytes == 0) continue;
      charted_.emplace_back(index, &stacks.back());
      places_of_charted.push_back(place);
    }
  }
  choose_charted(places_of_charted);
}

/// A row can be shown alone, so a stack's share of its row counts too; less so for rows far down the table.
void RowStacks::choose_charted(const std::vector<size_t>& places) {
  const auto bytes_of = [&](size_t i) { return static_cast<double>(charted_[i].second->usage.peak_bytes); };
  std::vector<double> row_bytes;
  double all_bytes = 0;
  for (size_t i = 0; i < places.size(); ++i) {
    grown_to(row_bytes, places[i]) += bytes_of(i);
    all_bytes += bytes_of(i);
  }
  std::vector<std::pair<double, size_t>> claims;
  for (size_t i = 0; i < places.size(); ++i) {
    const double claim =
        bytes_of(i) / all_bytes + bytes_of(i) / row_bytes[places[i]] / static_cast<double>(places[i] + 10);
    claims.emplace_back(-claim - (charted_[i].second->usage.steady_growth_bytes != 0 ? 1 : 0), i);
  }
  std::ranges::sort(claims);
  claims.resize(std::min(claims.size(), context_.question.charted_stacks));
  const auto all = std::exchange(charted_, {});
  for (const auto& [claim, i] : claims) charted_.push_back(all[i]);
}

void fill_errors(const Ranking& ranking, const std::vector<Variance>& variances, Report& report) {
  const auto variance_of = [&](RowId row) {
    return index_of(row) < variances.size() ? variances[index_of(row)] : Variance{};
  };
  for (size_t i = 0; i < ranking.shown.size(); ++i)
    report.rows[i].error = variance_of(ranking.shown[i]).error();
  if (ranking.folded.empty()) return;
  Variance other;
  for (size_t i = 0; i < ranking.folded.size(); ++i) {
    report.other_rows[i].error = variance_of(ranking.folded[i]).error();
    other += variance_of(ranking.folded[i]);
  }
  report.rows.back().error = other.error();
}

}  // namespace memlog
