#include "views/parts/shown_names.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/shown_name.h"

namespace memlog {

void ShownNames::add(std::string_view row, NamedCaller caller, uint64_t weight) {
  Callers& callers = callers_by_row_[row];
  callers.weight += weight;
  if (caller.function.empty()) return;
  Share& share = callers.named[caller.function];
  share = {share.weight + weight, caller.in_same_module};
}

void ShownNames::add(Attributor& attributor, SiteId site, GroupBy by, uint64_t weight) {
  if (by == GroupBy::module || by == GroupBy::thread || by == GroupBy::process || by == GroupBy::size) return;
  const std::string& row = attributor.label(site, by);
  if (!module_of_unnamed(row).empty()) add(row, attributor.caller_of_label(site, by), weight);
}

std::string ShownNames::of(std::string_view row) const {
  const auto found = callers_by_row_.find(row);
  if (found == callers_by_row_.end() || found->second.named.empty()) return {};
  const Callers& callers = found->second;
  const auto& [caller, share] =
      *std::ranges::max_element(callers.named, {}, [](const auto& entry) { return entry.second.weight; });
  if (share.in_same_module) row.remove_prefix(module_of_unnamed(row).size());
  const bool has_most = share.weight > callers.weight / 2 || share.weight == callers.weight;
  return fmt::format("{}{}{}{}", caller, has_most ? "" : " etc.", caller_separator, row);
}

void ShownNames::fill(Report& report) const {
  for (auto* rows : {&report.rows, &report.other_rows}) {
    for (Row& row : *rows) row.shown_name = of(row.name);
  }
}

}  // namespace memlog
