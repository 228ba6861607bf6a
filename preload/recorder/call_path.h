// A stream's latest stack, changed a few frames at a time, and which of its frames are repeats.
//
// Folding keeps each address's innermost place and leaves out the others. That is all that tags, rules and
// suppressions look at, and it turns the millions of stacks of a recursive function into dozens.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include "recorder/stack_hash.h"
#include "unwind/resumed_walks.h"

namespace memlog {

class CallPath {
 public:
  /// `storage` is zeroed, and has room for storage_words(depth).
  CallPath(uintptr_t* storage, uint32_t depth);
  static size_t storage_words(uint32_t depth);

  /// Drops all but the outermost `count` frames.
  void keep(uint32_t count) {
    for (uint32_t place = size_; place > count; --place) {
      const Frame& frame = frames_[place];
      innermost_places_[frame.entry] = frame.earlier_place;
      is_innermost_[frame.earlier_place / 64] |= bit_of(frame.earlier_place);
    }
    size_ = count;
    unchanged_ = std::min(unchanged_, count);
  }

  void push(uintptr_t pc) {
    const uint32_t place = ++size_;
    auto entry = static_cast<uint32_t>(pc * 0x9e37'79b9'7f4a'7c15ULL >> 40) & entry_mask_;
    while (innermost_places_[entry] != 0 && frames_[innermost_places_[entry]].pc != pc)
      [[unlikely]] entry = (entry + 1) & entry_mask_;
    const uint16_t earlier_place = innermost_places_[entry];
    innermost_places_[entry] = static_cast<uint16_t>(place);
    frames_[place] = {pc, earlier_place, static_cast<uint16_t>(entry)};
    is_innermost_[earlier_place / 64] &= ~bit_of(earlier_place);
    is_innermost_[place / 64] |= bit_of(place);
  }

  void assign(unwind::Frames frames);

  [[nodiscard]] uint32_t size() const { return size_; }
  /// From the outermost.
  uintptr_t operator[](uint32_t place) const { return frames_[place + 1].pc; }
  /// How many outer frames lie beyond the depth, and so don't count.
  [[nodiscard]] uint32_t cut_count() const { return size_ - std::min(size_, depth_); }
  /// How many outer frames have stayed since the last call.
  uint32_t take_unchanged() { return std::exchange(unchanged_, size_); }

  [[nodiscard]] StackHash exact_hash(const char* entry) const {
    StackHash hash(entry);
    for (uint32_t place = size_; place > cut_count(); --place) hash.add(frames_[place].pc);
    return hash;
  }

  /// The same, unless it sets `is_folded`.
  [[nodiscard]] StackHash folded_hash(const char* entry, bool& is_folded) const {
    StackHash hash(entry);
    const uint32_t cut = cut_count();
    uintptr_t marks = 0;
    uint64_t wanted = 2 * bit_of(size_) - 1;
    for (uint32_t word = size_ / 64;; --word, wanted = UINT64_MAX) {
      const bool is_last = word == cut / 64;
      if (is_last) wanted &= ~(2 * bit_of(cut) - 1);
      for (uint64_t bits = is_innermost_[word] & wanted; bits != 0;) {
        const auto bit = static_cast<uint32_t>(std::bit_width(bits) - 1);
        bits ^= uint64_t{1} << bit;
        const Frame& frame = frames_[word * 64 + bit];
        const uintptr_t mark = (uintptr_t{cut} - frame.earlier_place) & StackHash::repeats;
        marks |= mark;
        hash.add(frame.pc | mark);
      }
      if (is_last) break;
    }
    is_folded = marks != 0;
    return hash;
  }

 private:
  struct Frame {
    uintptr_t pc;
    uint16_t earlier_place;  ///< Of the same address.
    uint16_t entry;          ///< In innermost_places_.
  };

  static uint64_t bit_of(uint32_t place) { return uint64_t{1} << (place % 64); }

  // Places count from 1 at the outermost frame, and 0 is none.
  Frame* frames_;
  uint64_t* is_innermost_;
  /// A hash table of the addresses. They leave it in the reverse of their order, so no entry has to move.
  uint16_t* innermost_places_;
  uint32_t entry_mask_;
  uint32_t depth_;
  uint32_t size_ = 0;
  uint32_t unchanged_ = 0;
};

}  // namespace memlog
