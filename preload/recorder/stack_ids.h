// The ids of the stacks that the process has logged, for all its threads, and whether it folds recursion.
//
// It is a cache: an entry that two threads lose between them only has its stack logged again. When it is full
// it starts a new set of ids, so neither the tracer's memory nor the reader's grows with the run.
#pragma once

#include <atomic>
#include <cstdint>

#include "log/settings.h"
#include "recorder/stack_hash.h"

namespace memlog {

class StackIds {
 public:
  enum class Set : uint32_t {};
  static constexpr uint32_t most_ids = 3 << 16;

  [[nodiscard]] Set set() const { return static_cast<Set>(state_.load() >> 32); }
  /// For when addresses may change their meaning, and in a forked child.
  void start_set();

  /// 0 if unknown.
  [[nodiscard]] uint32_t find(Set set, StackHash hash) const {
    const Key key(set, hash);
    const Table table = table_.load(std::memory_order_acquire);
    for (size_t probe = 0; probe < most_probes; ++probe) {
      const Entry& entry = table[key.high + probe];
      const uint64_t value = entry.value.load(std::memory_order_acquire);
      if (value == 0) break;
      if ((entry.check.load(std::memory_order_acquire) ^ value) == key.high && value >> 32 == key.low)
        return static_cast<uint32_t>(value);
    }
    return 0;
  }

  /// 0 if that set is over. The thread has made `allocations` since it last asked.
  uint32_t take_id(Set set, uint64_t allocations);
  /// Once the stack is in the log.
  void add(Set set, StackHash hash, uint32_t id);

  [[nodiscard]] bool folds(Folding setting) const {
    return setting == Folding::automatic ? makes_stacks_fast_.load(std::memory_order_relaxed)
                                         : setting == Folding::always;
  }

 private:
  /// `check` is the key xor the value, so halves from two writers match nothing. Their release stores pair
  /// with the loads in find(), which puts a stack's record before its use by another thread.
  struct Entry {
    std::atomic<uint64_t> check;
    std::atomic<uint64_t> value;  ///< The rest of the key, above the id.
  };

  struct Key {
    Key(Set set, StackHash hash)
        : high(hash.high + static_cast<uint64_t>(set) * 0x9e37'79b9'7f4a'7c15ULL),
          low((hash.low ^ hash.low >> 32) & UINT32_MAX) {}
    uint64_t high;
    uint64_t low;
  };

  /// One word, so that it changes at once: an address, plus the level that gives the size.
  struct Table {
    char* tagged;
    [[nodiscard]] unsigned level() const { return reinterpret_cast<uintptr_t>(tagged) % sizeof(Entry); }
    [[nodiscard]] size_t size() const { return first_size << (2 * level()); }
    Entry& operator[](size_t place) const {
      return reinterpret_cast<Entry*>(tagged - level())[place & (size() - 1)];
    }
  };

  static constexpr size_t most_probes = 32;
  static constexpr size_t first_size = 256;
  static constexpr unsigned level_count = 6;
  static_assert(most_ids == (first_size << (2 * (level_count - 1))) / 4 * 3);

  static void put(Table table, uint64_t high, uint64_t value);
  Table cleared_table(unsigned level);
  void grow_to(unsigned level);
  void judge_pace(uint32_t id);

  alignas(64) char first_entries_[first_size * sizeof(Entry)] = {};
  std::atomic<Table> table_{
      Table{first_entries_}};  ///< Its release store pairs with the acquire of each use.
  /// Never unmapped, since another thread may still be reading one.
  std::atomic<char*> tables_[level_count] = {first_entries_};
  std::atomic<bool> makes_stacks_fast_ = false;      // Orders nothing.
  std::atomic<uint64_t> state_ = uint64_t{1} << 32;  ///< The set, above the number of its ids.
  std::atomic<uint32_t> capacity_ = most_ids;        // Of the set. It orders nothing.
  std::atomic<uint64_t> allocations_ = 0;            // Roughly, and it orders nothing.
};

extern StackIds stack_ids;

}  // namespace memlog
