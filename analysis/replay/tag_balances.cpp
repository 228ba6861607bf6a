#include "replay/tag_balances.h"

#include <algorithm>

namespace memlog {

TagBalances::Balance& TagBalances::find_or_open(ProcessId process, uint32_t origin, uint64_t size_bytes) {
  const auto index = static_cast<uint32_t>(balances_.size());
  if (by_size_) {
    const auto [entry, is_new] = by_origin_and_size_.try_emplace({origin, size_bytes}, index);
    if (!is_new) return balances_[entry->second];
  } else {
    if (origin >= by_origin_.size()) by_origin_.resize(size_t{origin} + 1, none);
    by_origin_[origin] = index;
  }
  by_process_.emplace(process, index);
  Balance& balance = balances_.emplace_back();
  balance.origin = origin;
  balance.size_bytes = by_size_ ? size_bytes : 0;
  return balance;
}

void TagBalances::add_to_cohort(Balance& balance, uint64_t size_bytes, uint32_t birth) {
  if (balance.cohorts.empty() || balance.cohorts.back().birth != birth) {
    balance.cohorts.push_back({.birth = birth});
  }
  balance.cohorts.back().bytes += size_bytes;
  ++balance.cohorts.back().blocks;
}

bool TagBalances::remove(ProcessId process, uint32_t origin, uint64_t size_bytes) {
  Balance& balance = balance_of(process, origin, size_bytes);
  if (size_bytes > balance.bytes || (size_bytes == 0 && balance.blocks == 0)) return false;
  uint64_t blocks = std::min<uint64_t>(balance.blocks, 1);
  balance.bytes -= size_bytes;
  balance.blocks -= blocks;

  // Sizes need not pair up with those allocated, so the block and its bytes may come from different cohorts.
  std::vector<Cohort>& cohorts = balance.cohorts;
  while (!cohorts.empty()) {
    Cohort& newest = cohorts.back();
    const Cohort taken{std::min(newest.bytes, size_bytes), std::min(newest.blocks, blocks)};
    newest.bytes -= taken.bytes;
    newest.blocks -= taken.blocks;
    size_bytes -= taken.bytes;
    blocks -= taken.blocks;
    if (size_bytes == 0 && blocks == 0 && (newest.bytes != 0 || newest.blocks != 0)) break;
    const Cohort rest = newest;
    cohorts.pop_back();
    if (cohorts.empty()) break;
    cohorts.back().bytes += rest.bytes;
    cohorts.back().blocks += rest.blocks;
  }
  return true;
}

void TagBalances::for_each(ProcessId process, const Visitor& visit) const {
  for (auto [entry, end] = by_process_.equal_range(process); entry != end; ++entry) {
    const Balance& balance = balances_[entry->second];
    if (!keeps_births_ && (balance.bytes != 0 || balance.blocks != 0)) {
      visit(balance.origin, balance.size_bytes, {balance.bytes, balance.blocks});
    }
    for (const Cohort& cohort : balance.cohorts) visit(balance.origin, balance.size_bytes, cohort);
  }
}

}  // namespace memlog
