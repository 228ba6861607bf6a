// A stream's cache from hashes to values. It grows while it may, and then starts afresh when it is full.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "unwind/cache_memory.h"

namespace memlog {

inline uint64_t mixed(uint64_t hash, uint64_t word) {
  const auto product = static_cast<__uint128_t>(hash ^ word) * 0x9e37'79b9'7f4a'7c15ULL;
  return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
}

class HashCache {
 public:
  explicit HashCache(size_t most_bytes) : most_bytes_(most_bytes) {}

  /// 0 if unknown. The high bits of `hash` must be well mixed.
  [[nodiscard, gnu::always_inline]] uint64_t find(uint64_t hash) const { return entry_for(hash).value; }

  /// Of a hash that isn't there, and a value that isn't 0.
  void add(uint64_t hash, uint64_t value) {
    if (room_ == 0) make_room();
    if (room_ == 0) return;
    entry_for(hash) = {hash, value};
    --room_;
  }

  void clear() {
    if (room_ == (mask_ + 1) / 2) return;
    std::fill_n(entries_, mask_ + 1, Entry{});
    room_ = (mask_ + 1) / 2;
  }

  /// Gives back what it has taken from the budget that all threads share.
  void shrink() {
    if (memory_.size_bytes() <= unwind::CacheMemory::guaranteed_bytes) return;
    memory_.release();
    *this = HashCache(most_bytes_);
  }

 private:
  struct Entry {
    uint64_t hash;
    uint64_t value;
  };

  /// The hash's entry, or the free one where it belongs.
  [[nodiscard, gnu::always_inline]] Entry& entry_for(uint64_t hash) const {
    for (size_t i = hash >> 40;; ++i) {
      Entry& entry = entries_[i &= mask_];
      if (entry.hash == hash || entry.value == 0) [[likely]]
        return entry;
    }
  }

  [[gnu::noinline]] void make_room() {
    const size_t wanted_bytes = std::max<size_t>(4 * memory_.size_bytes(), 4096);
    const unwind::CacheMemory larger = wanted_bytes <= most_bytes_
                                           ? unwind::CacheMemory::take(wanted_bytes, memory_)
                                           : unwind::CacheMemory{};
    if (larger.start() == nullptr) return clear();
    const Entry* const outgrown = std::exchange(entries_, static_cast<Entry*>(larger.start()));
    const size_t outgrown_count = std::exchange(mask_, wanted_bytes / sizeof(Entry) - 1) + 1;
    room_ = (mask_ + 1) / 2 - outgrown_count / 2;
    for (size_t i = 0; i < outgrown_count; ++i) {
      if (outgrown[i].value != 0) entry_for(outgrown[i].hash) = outgrown[i];
    }
    memory_.release();
    memory_ = larger;
  }

  static inline Entry no_entry_{};

  Entry* entries_ = &no_entry_;
  size_t mask_ = 0;
  size_t room_ = 0;
  size_t most_bytes_;
  unwind::CacheMemory memory_;
};

}  // namespace memlog
