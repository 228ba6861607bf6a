#include "recorder/stack_ids.h"

#include "os/memory.h"

namespace memlog {

constinit StackIds stack_ids;

/// An entry that a thread of the old set adds meanwhile only takes up room, since the set is part of its key.
void StackIds::start_set() {
  table_.store(cleared_table(0), std::memory_order_release);
  allocations_.store(0, std::memory_order_relaxed);
  uint64_t state = state_.load();
  while (!state_.compare_exchange_weak(state, (state | UINT32_MAX) + 1)) {
  }
}

uint32_t StackIds::take_id(Set set, uint64_t allocations) {
  const uint64_t state = state_.fetch_add(1) + 1;
  const auto id = static_cast<uint32_t>(state);
  if (static_cast<Set>(state >> 32) != set) return 0;
  if (id > capacity_.load(std::memory_order_relaxed)) {
    // A large table in which hardly anything is found only costs cache misses. Now and then it is tried
    // again.
    constexpr uint32_t few_ids = (1 << 13) - 1;
    const bool is_futile = allocations_.load(std::memory_order_relaxed) / 4 < id && (state >> 32) % 128 != 0;
    capacity_.store(is_futile ? few_ids : most_ids, std::memory_order_relaxed);
    // Each thread that comes here starts one, as the first may never get further.
    start_set();
    return 0;
  }
  allocations_.fetch_add(allocations, std::memory_order_relaxed);
  judge_pace(id);
  for (unsigned level = 1; level < level_count; ++level) {
    if (id == (first_size << (2 * (level - 1))) / 2) grow_to(level);
  }
  return id;
}

/// Folding blurs who called whom, so it waits until stacks are many and more than one allocation in eight has
/// a new one, or until they are very many. A compiler's stay exact.
void StackIds::judge_pace(uint32_t id) {
  constexpr uint32_t many = 1 << 14;
  constexpr uint32_t very_many = 1 << 17;
  if (id % many == 0 && (id >= very_many || allocations_.load(std::memory_order_relaxed) / 8 < id))
    makes_stacks_fast_.store(true, std::memory_order_relaxed);
}

void StackIds::add(Set set, StackHash hash, uint32_t id) {
  const Key key(set, hash);
  put(table_.load(std::memory_order_acquire), key.high, key.low << 32 | id);
}

void StackIds::put(Table table, uint64_t high, uint64_t value) {
  size_t probe = 0;
  while (probe + 1 < most_probes && table[high + probe].value.load(std::memory_order_relaxed) != 0) ++probe;
  table[high + probe].check.store(high ^ value, std::memory_order_release);
  table[high + probe].value.store(value, std::memory_order_release);
}

/// Null if there is no memory.
StackIds::Table StackIds::cleared_table(unsigned level) {
  char* entries = tables_[level].load(std::memory_order_acquire);
  if (entries == nullptr) {
    const size_t size_bytes = (first_size << (2 * level)) * sizeof(Entry);
    auto* mapped = static_cast<char*>(os::map_private(size_bytes));
    if (mapped == nullptr) return {};
    if (tables_[level].compare_exchange_strong(entries, mapped, std::memory_order_acq_rel))
      return {mapped + level};
    os::unmap_private(mapped, size_bytes);
  }
  const Table table{entries + level};
  for (size_t place = 0; place < table.size(); ++place)
    table[place].value.store(0, std::memory_order_relaxed);
  return table;
}

void StackIds::grow_to(unsigned level) {
  const Table larger = cleared_table(level);
  if (larger.tagged == nullptr) return;
  // Published first, so that what other threads add meanwhile isn't lost.
  const Table outgrown = table_.exchange(larger, std::memory_order_acq_rel);
  for (size_t place = 0; place < outgrown.size() && outgrown.level() < level; ++place) {
    if (const uint64_t value = outgrown[place].value.load(std::memory_order_acquire))
      put(larger, outgrown[place].check.load(std::memory_order_acquire) ^ value, value);
  }
}

}  // namespace memlog
