#include "replay/tag_balances.h"

#include <algorithm>

namespace memlog {

TagBalances::Balance& TagBalances::find_or_open(const Key& key) {
  const auto [entry, is_new] = indexes_.try_emplace(key, static_cast<uint32_t>(balances_.size()));
  if (is_new) balances_.push_back({key});
  const size_t site = index_of(std::get<SiteId>(key));
  if (site >= recent_.size()) recent_.resize(site + 1);
  recent_[site] = entry->second;
  return balances_[entry->second];
}

bool TagBalances::remove(const Block& block) {
  Balance& balance = balance_of(block);
  uint64_t size_bytes = block.size_bytes;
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

void TagBalances::for_each(ProcessId process, const std::function<void(const Block&)>& visit) const {
  for (const Balance& balance : balances_) {
    const auto [site, thread, size_bytes] = balance.key;
    for (const Cohort& cohort : balance.cohorts) {
      visit({by_size_ ? size_bytes : cohort.bytes / std::max<uint64_t>(cohort.blocks, 1), cohort.bytes,
             static_cast<double>(cohort.blocks), site, thread, process, cohort.birth});
    }
  }
}

}  // namespace memlog
