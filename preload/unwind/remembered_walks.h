// A walk is a function of the stack words that it reads. So instead of walking again, compare those words,
// in the order in which they were read: the loads are independent, and none is one that a real walk
// wouldn't make. Walks that start alike share their start, in a trie whose edges are runs of words.
#pragma once

#include <cstdint>
#include <span>

#include "unwind/cache_memory.h"
#include "unwind/caller.h"

namespace memlog::unwind {

class RememberedWalks {
 public:
  static constexpr uint32_t not_found = UINT32_MAX;

  /// The id that was remembered for this stack.
  [[nodiscard, gnu::always_inline]] uint32_t find(Caller caller) const {
    const uintptr_t* stack = caller.record;
    Key key = root_key(caller);
    for (;;) {
      const uint32_t run = run_for(key);
      if (run == 0) return not_found;
      const Word* word = first_difference(words_ + run, stack);
      if (word->slot() == end_slot) return static_cast<uint32_t>(word->bits);
      key = branch_key(word, stack);
    }
  }

  /// `slots` are the addresses that a walk from `caller` has just read.
  void remember(Caller caller, std::span<const uintptr_t> slots, uint32_t id);

  [[nodiscard]] bool has_grown() const { return memory_.size_bytes() > CacheMemory::guaranteed_bytes; }
  void forget_all();
  void release();

 private:
  static constexpr unsigned value_bits = 48;
  static constexpr uint64_t value_mask = (uint64_t{1} << value_bits) - 1;
  /// A run ends with a word that can't match, so its loop has one exit. That word names the slot of the
  /// hook's own return address, which no walk reads, and holds the id.
  static constexpr uint64_t end_slot = 1;

  /// Which word of the stack, counted from the hook's frame record, above the low 48 bits of its value.
  struct Word {
    uint64_t bits;
    [[nodiscard]] uint64_t slot() const { return bits >> value_bits; }
    [[nodiscard]] bool matches(const uintptr_t* stack) const {
      return (stack[slot()] ^ bits) << (64 - value_bits) == 0;
    }
  };

  /// 48 bits of place and 48 of value. A root's place is a stack address, which is even. A branch's is odd.
  struct Key {
    uint64_t high;
    uint32_t low;
  };

  struct Edge {
    uint64_t key_high;
    uint32_t key_low;
    uint32_t run;  ///< An index into words_; 0 if the entry is free.
  };

  static Key key_of(uint64_t place, uint64_t value) {
    return {value << (64 - value_bits) | place >> 32, static_cast<uint32_t>(place)};
  }

  static Key root_key(Caller caller) {
    // Where hooks' frames differ in size, the record's address alone doesn't fix the stack pointer.
    const auto record = reinterpret_cast<uintptr_t>(caller.record);
    return key_of(record, caller.record[1] ^ (arch::frame_record_floats ? (caller.sp - record) << 36 : 0));
  }

  Key branch_key(const Word* differing, const uintptr_t* stack) const {
    return key_of(static_cast<uint32_t>(differing - words_) * 2 + 1, stack[differing->slot()]);
  }

  [[gnu::always_inline]] static const Word* first_difference(const Word* word, const uintptr_t* stack) {
    for (;; word += 4) {
      if (!word[0].matches(stack)) return word;
      if (!word[1].matches(stack)) return word + 1;
      if (!word[2].matches(stack)) return word + 2;
      if (!word[3].matches(stack)) return word + 3;
    }
  }

  /// The key's entry, or the free one where it belongs.
  [[nodiscard, gnu::always_inline]] Edge& edge_for(Key key) const {
    for (uint64_t i = ((key.high ^ key.low) * 0x9e37'79b9'7f4a'7c15ULL) >> edge_shift_;; ++i) {
      Edge& edge = edges_[i & edge_mask_];
      if ((edge.key_high == key.high && edge.key_low == key.low) || edge.run == 0) return edge;
    }
  }
  [[nodiscard, gnu::always_inline]] uint32_t run_for(Key key) const { return edge_for(key).run; }

  static bool can_hold(Caller caller, std::span<const uintptr_t> slots);
  void make_room();

  static inline Edge no_edges_{};

  Edge* edges_ = &no_edges_;
  Word* words_ = nullptr;
  uint32_t edge_mask_ = 0;
  uint32_t edge_shift_ = 63;
  uint32_t edges_left_ = 0;
  uint32_t word_count_ = 0;
  uint32_t word_capacity_ = 0;
  CacheMemory memory_;
};

}  // namespace memlog::unwind
