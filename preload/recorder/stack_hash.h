// What a stack is known by. Among a million stacks the chance of any two colliding is below one in 10^17.
#pragma once

#include <bit>
#include <cstdint>

#include "unwind/walker.h"

namespace memlog {

struct StackHash {
  /// Set in a frame whose repeats are left out. No address has it.
  static constexpr uintptr_t repeats = uintptr_t{1} << 63;

  /// `entry` is the allocation function's name.
  explicit StackHash(const char* entry) { add(reinterpret_cast<uintptr_t>(entry)); }
  StackHash(const char* entry, unwind::Frames frames) : StackHash(entry) {
    for (size_t place = frames.size(); place-- > 0;) add(frames[place]);
  }

  /// From the outermost frame inward.
  void add(uintptr_t frame) {
    high = std::rotl((high ^ frame) * 0x9e37'79b9'7f4a'7c15ULL, 31);
    low = std::rotl((low + frame) * 0xc2b2'ae3d'27d4'eb4fULL, 27);
  }

  bool operator==(const StackHash&) const = default;

  uint64_t high = 0;
  uint64_t low = 0;
};

}  // namespace memlog
