// What a folded stack becomes with one more frame, so that a resumed walk pays only for its new frames. It is
// a cache, of one stream.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "os/memory.h"
#include "unwind/resumed_walks.h"

namespace memlog {

class KnownFolds {
 public:
  /// False if there is no memory.
  bool open(uint32_t depth) {
    if (entries_ != nullptr) return true;
    size_bytes_ =
        entry_count * sizeof(Entry) + (unwind::ResumedWalks::frame_room(depth) + 1) * sizeof(uint64_t);
    entries_ = static_cast<Entry*>(os::map_private(size_bytes_));
    return entries_ != nullptr;
  }
  void close() {
    os::unmap_private(entries_, size_bytes_);
    *this = {};
  }
  /// After each walk, with how many outer frames it has kept.
  void keep(uint32_t count) { followed_ = std::min(followed_, count); }

  [[nodiscard]] bool is_open() const { return entries_ != nullptr; }

  /// What else a stack's id depends on. `outermost_shown` is 0 unless the stack is cut.
  static uint64_t ending_of(const char* entry, uintptr_t outermost_shown) {
    return (reinterpret_cast<uintptr_t>(entry) ^ std::rotl(outermost_shown, 24)) * 0xc2b2'ae3d'27d4'eb4fULL;
  }

  /// The id of the walk's stack, or 0.
  [[gnu::always_inline]] uint32_t find(const unwind::ResumedWalks& walk, uint64_t ending) {
    const uint32_t callers = walk.size() - 1;
    uint32_t place = std::min(followed_, callers);
    uint64_t fold = folds()[place];
    for (; place < callers; folds()[++place] = fold) {
      const uint64_t key = key_of(fold, walk[place]);
      if (entry_for(key).key != key) [[unlikely]] {
        followed_ = place;
        return 0;
      }
      fold = entry_for(key).value;
    }
    followed_ = callers;
    const uint64_t key = key_of(fold, walk[callers]) ^ ending;
    return entry_for(key).key == key ? static_cast<uint32_t>(entry_for(key).value) : 0;
  }

  /// How many of the outer frames find() could follow.
  [[nodiscard]] uint32_t followed() const { return followed_; }
  /// `fold` is the hash of those frames and the next, which is `pc`.
  void learn_caller(uintptr_t pc, uint64_t fold) {
    const uint64_t key = key_of(folds()[followed_], pc);
    entry_for(key) = {key, fold};
    folds()[++followed_] = fold;
  }
  /// Once all but the innermost frame, `pc`, have been followed.
  void learn_id(uintptr_t pc, uint64_t ending, uint32_t id) {
    const uint64_t key = key_of(folds()[followed_], pc) ^ ending;
    entry_for(key) = {key, id};
  }

 private:
  struct Entry {
    uint64_t key;
    uint64_t value;
  };
  static constexpr unsigned entry_bits = 13;
  static constexpr size_t entry_count = size_t{1} << entry_bits;

  static uint64_t key_of(uint64_t fold, uintptr_t pc) { return fold + pc * 0x9e37'79b9'7f4a'7c15ULL; }
  Entry& entry_for(uint64_t key) { return entries_[key >> (64 - entry_bits)]; }
  /// The hash of each number of outer frames.
  uint64_t* folds() { return reinterpret_cast<uint64_t*>(entries_ + entry_count); }

  Entry* entries_ = nullptr;
  size_t size_bytes_ = 0;
  uint32_t followed_ = 0;
};

}  // namespace memlog
