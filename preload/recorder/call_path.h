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
  }

  void push(uintptr_t pc) {
    const uint32_t place = ++size_;
    auto entry = static_cast<uint32_t>(pc * 0x9e37'79b9'7f4a'7c15ULL >> 40) & entry_mask_;
    while (innermost_places_[entry] != 0 && frames_[innermost_places_[entry]].pc != pc)
      [[unlikely]] entry = (entry + 1) & entry_mask_;
    const uint16_t earlier_place = innermost_places_[entry];
    innermost_places_[entry] = static_cast<uint16_t>(place);
    if (place <= unchanged_ && frames_[place].pc != pc) unchanged_ = place - 1;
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
  uint32_t take_unchanged() { return std::min(std::exchange(unchanged_, size_), size_); }

  [[nodiscard]] StackHash exact_hash(const char* entry) const {
    StackHash hash(entry);
    for (uint32_t place = cut_count() + 1; place <= size_; ++place) hash.add(frames_[place].pc);
    return hash;
  }

  /// The same, unless it sets `is_folded`. Which addresses repeat is no part of a stack that is cut, since
  /// any of them may repeat beyond the cut.
  [[nodiscard]] StackHash folded_hash(const char* entry, bool& is_folded) const;
  /// Of all the frames, whatever the depth.
  [[nodiscard]] uint64_t uncut_fold() const;

  /// The outermost address that a folded stack has within the depth.
  [[nodiscard]] uintptr_t outermost_shown() const {
    const uint32_t first = cut_count() + 1;
    uint32_t word = first / 64;
    uint64_t bits = is_innermost_[word] & ~(bit_of(first) - 1);
    while (bits == 0) bits = is_innermost_[++word];
    return frames_[word * 64 + static_cast<uint32_t>(std::countr_zero(bits))].pc;
  }

 private:
  struct Frame {
    uintptr_t pc;
    uint16_t earlier_place;  ///< Of the same address.
    uint16_t entry;          ///< In innermost_places_.
  };

  /// Visits the frames after the first `cut` that are their address's innermost.
  template <class Visit>
  void for_each_shown(uint32_t cut, Visit visit) const;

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
