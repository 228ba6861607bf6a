#include "views/memory/named_callers.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/shown_name.h"
#include "replay/past_fact.h"
#include "views/parts/shown_names.h"

namespace memlog {

void NamedCallers::grow(SiteId site) {
  site_count_ = 2 * index_of(site) + 1;
  bytes_by_site_.resize(site_count_);
}

void NamedCallers::open_window() {
  earlier_bytes_by_site_ = bytes_by_site_;
  std::ranges::fill(bytes_by_site_, 0);
}

void NamedCallers::fill_shown_names(Attributor& attributor, GroupBy by, Report& report) const {
  ShownNames in_window;
  ShownNames earlier;
  for (size_t index = 0; index < site_count_; ++index) {
    const auto site = static_cast<SiteId>(index);
    if (bytes_by_site_[index] != 0) in_window.add(attributor, site, by, bytes_by_site_[index]);
    if (index < earlier_bytes_by_site_.size() && earlier_bytes_by_site_[index] != 0)
      earlier.add(attributor, site, by, earlier_bytes_by_site_[index]);
  }
  for (auto* rows : {&report.rows, &report.other_rows}) {
    for (Row& row : *rows)
      row.shown_name = (row.usage.allocated_bytes != 0 ? in_window : earlier).of(row.name);
  }
}

void NamedCallers::add(const PastFact& fact) {
  BlockChange all{fact.as<past::Remnant>() != nullptr ? all_copies(fact) : fact.block};
  if (const auto* churn = fact.as<past::Churn>()) all.bytes = churn->allocated_bytes;
  add(all);
}

void NamedCallers::fill(Attributor& attributor, GroupBy by, Report& report) const {
  const auto is_unnamed = [](const Row& row) { return !module_of_unnamed(row.name).empty(); };
  if (std::ranges::none_of(report.rows, is_unnamed) && std::ranges::none_of(report.other_rows, is_unnamed))
    return;
  fill_shown_names(attributor, by, report);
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

  for (size_t index = 0; index < site_count_; ++index) {
    if (bytes_by_site_[index] == 0) continue;
    const auto site = static_cast<SiteId>(index);
    const auto row = shares_by_row.find(attributor.label(site, by));
    if (row == shares_by_row.end()) continue;
    row->second.all_bytes += bytes_by_site_[index];
    row->second.bytes_by_caller[attributor.named_caller(site, by)] += bytes_by_site_[index];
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
