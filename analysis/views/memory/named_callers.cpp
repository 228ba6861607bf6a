#include "views/memory/named_callers.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/shown_name.h"
#include "views/parts/shown_names.h"

namespace memlog {

namespace {

void fill_shown_names(const SiteSums& sites, Attributor& attributor, GroupBy by, Report& report) {
  const std::span<const uint64_t> earlier_bytes = sites.allocated_before_window();
  ShownNames in_window;
  ShownNames earlier;
  for (size_t index = 0; index < sites.sums().size(); ++index) {
    const auto site = static_cast<SiteId>(index);
    if (sites.sums()[index].allocated_bytes != 0)
      in_window.add(attributor, site, by, sites.sums()[index].allocated_bytes);
    if (index < earlier_bytes.size() && earlier_bytes[index] != 0)
      earlier.add(attributor, site, by, earlier_bytes[index]);
  }
  for (auto* rows : {&report.rows, &report.other_rows}) {
    for (Row& row : *rows)
      row.shown_name = (row.usage.allocated_bytes != 0 ? in_window : earlier).of(row.name);
  }
}

}  // namespace

void name_callers(const SiteSums& sites, Attributor& attributor, GroupBy by, Report& report) {
  const auto is_unnamed = [](const Row& row) { return !module_of_unnamed(row.name).empty(); };
  if (std::ranges::none_of(report.rows, is_unnamed) && std::ranges::none_of(report.other_rows, is_unnamed))
    return;
  fill_shown_names(sites, attributor, by, report);
  if (by != GroupBy::tag && by != GroupBy::function) return;
  struct Shares {
    uint64_t all_bytes = 0;
    std::map<std::string_view, uint64_t> bytes_by_caller;
  };
  std::unordered_map<std::string_view, Shares> shares_by_row;
  for (const Row& row : report.rows) {
    if (is_unnamed(row)) shares_by_row[row.name];
  }
  if (shares_by_row.empty()) return;

  for (size_t index = 0; index < sites.sums().size(); ++index) {
    if (sites.sums()[index].allocated_bytes == 0) continue;
    const auto site = static_cast<SiteId>(index);
    const auto row = shares_by_row.find(attributor.label(site, by));
    if (row == shares_by_row.end()) continue;
    row->second.all_bytes += sites.sums()[index].allocated_bytes;
    row->second.bytes_by_caller[attributor.named_caller(site, by)] += sites.sums()[index].allocated_bytes;
  }

  for (Row& row : report.rows) {
    if (row.is_other) continue;
    const Shares& shares = shares_by_row[row.name];
    for (const auto& [caller, bytes] : shares.bytes_by_caller) {
      if (bytes > shares.all_bytes / 2) row.named_caller = caller;
    }
  }
}

}  // namespace memlog
