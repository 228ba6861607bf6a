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
      const Word* run = entry_for(key);
      if (run == nullptr) [[unlikely]]
        return not_found;
      const Word word = first_difference(run + key_words, stack);
      if (word.slot() == end_slot) [[likely]]
        return static_cast<uint32_t>(word.value());
      read_afresh();
      key = branch_key(run, word, stack);
    }
  }

  /// `slots` are the addresses that a walk from `caller` has just read.
  void remember(Caller caller, std::span<const uintptr_t> slots, uint32_t id);

  [[nodiscard]] bool has_grown() const { return memory_.size_bytes() > CacheMemory::guaranteed_bytes; }
  void forget_all();
  void release();

 private:
  static constexpr unsigned slot_bits = 16;
  static constexpr unsigned value_bits = 64 - slot_bits;
  /// A run ends with a word that can't match, so its loop has one exit. That word names the slot of the
  /// hook's own return address, which no walk reads, and holds the id.
  static constexpr uint64_t end_slot = 1;

  /// A value, above the number of the stack's word that held it, counted from the hook's frame record.
  struct Word {
    uint64_t bits;
    [[nodiscard]] uint64_t slot() const { return static_cast<uint16_t>(bits); }
    [[nodiscard]] uint64_t value() const { return bits >> slot_bits; }
    [[nodiscard]] bool matches(const uintptr_t* stack) const {
      return arch::without_signature(stack[slot()]) == value();
    }
  };

  /// Each run starts with its key. A root's place is a stack address, which is even. A branch's is odd.
  struct Key {
    uint64_t place;
    uint64_t value;
  };
  static constexpr uint32_t key_words = 2;

  /// Stops the compiler from tying up registers with what it has read, for the sake of a rare next round.
  static void read_afresh() { asm volatile("" ::: "memory"); }

  static Key root_key(Caller caller) {
    // Where hooks' frames differ in size, the record's address alone doesn't fix the stack pointer.
    const auto record = reinterpret_cast<uintptr_t>(caller.record);
    const uintptr_t rest_of_frame_bytes = caller.sp() - reinterpret_cast<uintptr_t>(caller.record + 2);
    // One indirect call can reach several hooks. All their names lie within 64 KiB.
    return {record | rest_of_frame_bytes << value_bits,
            caller.pc() ^ reinterpret_cast<uintptr_t>(caller.entry) << value_bits};
  }

  /// A slot that a run reads twice can differ only the first time, so the slot says where the stack left the
  /// run.
  static Key branch_key(const Word* run, Word differing, const uintptr_t* stack) {
    return {(reinterpret_cast<uintptr_t>(run) << slot_bits) + differing.slot() * 2 + 1,
            arch::without_signature(stack[differing.slot()])};
  }

  /// Most runs end within one round, and so with one taken branch.
  [[gnu::always_inline]] static Word first_difference(const Word* words, const uintptr_t* stack) {
    constexpr size_t at_once = 16;
    for (;; words += at_once) {
#pragma GCC unroll 16
      for (size_t i = 0; i < at_once; ++i) {
        if (!words[i].matches(stack)) return words[i];
      }
    }
  }

  /// The key's entry, or the free one where it belongs.
  [[nodiscard, gnu::always_inline]] const Word*& entry_for(Key key) const {
    for (uint64_t i = (key.place ^ key.value) * 0x9e37'79b9'7f4a'7c15ULL >> 32;; ++i) {
      const Word*& run = entries_[i &= entry_mask_];
      if (run == nullptr) [[unlikely]]
        return run;
      if (run[0].bits == key.place) [[likely]] {
        if (run[1].bits == key.value) [[likely]]
          return run;
      }
      read_afresh();
    }
  }

  static bool can_hold(Caller caller, std::span<const uintptr_t> slots);
  void make_room();

  static inline const Word* no_entry_ = nullptr;

  const Word** entries_ = &no_entry_;  ///< A hash table of the runs.
  size_t entry_mask_ = 0;
  Word* words_ = nullptr;
  uint32_t runs_left_ = 0;
  uint32_t word_count_ = 0;
  uint32_t word_capacity_ = 0;
  CacheMemory memory_;
};

}  // namespace memlog::unwind
