#include "views/memory/named_callers.h"

#include <map>
#include <unordered_map>

namespace memlog {

void NamedCallers::grow(SiteId site) {
  site_count_ = 2 * index_of(site) + 1;
  bytes_by_site_.resize(site_count_);
}

void NamedCallers::fill(Attributor& attributor, GroupBy by, Report& report) const {
  if (by != GroupBy::tag && by != GroupBy::function) return;
  struct Shares {
    uint64_t all_bytes = 0;
    std::map<std::string_view, uint64_t> bytes_by_caller;
  };
  std::unordered_map<std::string_view, Shares> shares_by_row;
  for (const Row& row : report.rows) {
    if (!row.is_other) shares_by_row[row.name];
  }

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
