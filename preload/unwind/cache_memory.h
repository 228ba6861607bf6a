// Memory for a thread's caches. Each starts small and grows out of one budget for the whole process.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "os/memory.h"

namespace memlog::unwind {

class CacheMemory {
 public:
  /// A cache may have this much whatever the other threads have taken.
  static constexpr size_t guaranteed_bytes = 64 << 10;

  /// Zeroed memory to take the place of `outgrown`, which the caller then releases. Empty if the budget or
  /// the system has too little.
  static CacheMemory take(size_t size_bytes, const CacheMemory& outgrown) {
    const int64_t cost = cost_of(size_bytes);
    const int64_t left = budget_bytes_.fetch_sub(cost, std::memory_order_relaxed) - cost;
    // While both exist they may overdraw the budget by the smaller one, at most a few MiB of its margin.
    const bool is_affordable = cost == 0 || left + cost_of(outgrown.size_bytes_) / 2 >= 0;
    CacheMemory memory;
    memory.start_ = is_affordable ? os::map_private(size_bytes) : nullptr;
    memory.size_bytes_ = memory.start_ != nullptr ? size_bytes : 0;
    if (memory.start_ == nullptr) budget_bytes_.fetch_add(cost, std::memory_order_relaxed);
    return memory;
  }

  void release() {
    os::unmap_private(start_, size_bytes_);
    budget_bytes_.fetch_add(cost_of(size_bytes_), std::memory_order_relaxed);
    *this = {};
  }

  [[nodiscard]] void* start() const { return start_; }
  [[nodiscard]] size_t size_bytes() const { return size_bytes_; }

 private:
  static int64_t cost_of(size_t size_bytes) {
    return size_bytes > guaranteed_bytes ? static_cast<int64_t>(size_bytes) : 0;
  }

  static inline std::atomic<int64_t> budget_bytes_{12 << 20};  // A count only: it orders nothing.

  void* start_ = nullptr;
  size_t size_bytes_ = 0;
};

}  // namespace memlog::unwind
