// What is live in logs that have no addresses, as Nit's have none: a balance for each tag.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "model/catalog.h"

namespace memlog {

/// Blocks of one origin that can't be told apart.
struct Cohort {
  uint64_t bytes = 0;
  uint64_t blocks = 0;
  uint32_t birth = 0;
};

class TagBalances {
 public:
  /// With `by_size`, a free must also have the size of a live block, or that size's row would go negative.
  TagBalances(bool by_size, bool keeps_births) : by_size_(by_size), keeps_births_(keeps_births) {}

  void add(ProcessId process, uint32_t origin, uint64_t size_bytes, uint32_t birth) {
    Balance& balance = balance_of(process, origin, size_bytes);
    balance.bytes += size_bytes;
    ++balance.blocks;
    if (keeps_births_) add_to_cohort(balance, size_bytes, birth);
  }

  /// Changes nothing, and returns false, if so much isn't live. The newest blocks are taken to go first.
  bool remove(ProcessId process, uint32_t origin, uint64_t size_bytes);

  /// `size_bytes` is that of each block with `by_size`, and otherwise 0.
  using Visitor = std::function<void(uint32_t origin, uint64_t size_bytes, const Cohort& cohort)>;
  void for_each(ProcessId process, const Visitor& visit) const;

 private:
  struct Balance {
    uint64_t bytes = 0;
    uint64_t blocks = 0;
    std::vector<Cohort> cohorts;
    uint64_t size_bytes = 0;
    uint32_t origin = 0;
  };
  static constexpr uint32_t none = UINT32_MAX;

  Balance& balance_of(ProcessId process, uint32_t origin, uint64_t size_bytes) {
    if (origin < by_origin_.size() && by_origin_[origin] != none) return balances_[by_origin_[origin]];
    return find_or_open(process, origin, size_bytes);
  }
  Balance& find_or_open(ProcessId process, uint32_t origin, uint64_t size_bytes);
  static void add_to_cohort(Balance& balance, uint64_t size_bytes, uint32_t birth);

  bool by_size_;
  bool keeps_births_;
  std::vector<Balance> balances_;
  std::vector<uint32_t> by_origin_;
  std::map<std::pair<uint32_t, uint64_t>, uint32_t> by_origin_and_size_;
  std::multimap<ProcessId, uint32_t> by_process_;
};

}  // namespace memlog
