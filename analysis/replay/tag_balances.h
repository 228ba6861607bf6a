// What is live in a process whose log has no addresses, as Nit's have none: a balance for each tag.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <tuple>
#include <vector>

#include "replay/block.h"

namespace memlog {

class TagBalances {
 public:
  /// With `by_size`, a free must also have the size of a live block, or that size's row would go negative.
  explicit TagBalances(bool by_size) : by_size_(by_size) {}

  void add(const Block& block) { balance_of(block).add({block.size_bytes, 1, block.birth}); }

  /// Changes nothing, and returns false, if so much isn't live. The newest blocks are taken to go first.
  bool remove(const Block& block);

  /// Blocks that can't be told apart come as one, with their count and their mean size.
  void for_each(ProcessId process, const std::function<void(const Block&)>& visit) const;

 private:
  struct Cohort {
    uint64_t bytes = 0;
    uint64_t blocks = 0;
    uint32_t birth = 0;
  };

  /// The size is 0 unless `by_size_`.
  using Key = std::tuple<SiteId, ThreadId, uint64_t>;

  struct Balance {
    Key key;
    uint64_t bytes = 0;
    uint64_t blocks = 0;
    std::vector<Cohort> cohorts{};  ///< Oldest first.

    void add(const Cohort& more) {
      bytes += more.bytes;
      blocks += more.blocks;
      if (cohorts.empty() || cohorts.back().birth != more.birth) cohorts.push_back({.birth = more.birth});
      cohorts.back().bytes += more.bytes;
      cohorts.back().blocks += more.blocks;
    }
  };

  Balance& balance_of(const Block& block) {
    const Key key(block.site, block.thread, by_size_ ? block.size_bytes : 0);
    const size_t site = index_of(block.site);
    if (site < recent_.size() && balances_[recent_[site]].key == key) return balances_[recent_[site]];
    return find_or_open(key);
  }
  Balance& find_or_open(const Key& key);

  bool by_size_;
  std::vector<Balance> balances_;
  std::map<Key, uint32_t> indexes_;
  std::vector<uint32_t> recent_;  ///< By site.
};

}  // namespace memlog
