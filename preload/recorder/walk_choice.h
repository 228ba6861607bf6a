// Remembered walks are the faster while they hit, and far the slower while they miss. This rests them while
// they keep missing, and tries them again ever more rarely.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace memlog {

class WalkChoice {
 public:
  /// After a remembered walk has missed. `allocations` is the thread's running count. Returns whether to rest
  /// them.
  bool note_miss(uint64_t allocations) {
    if (++misses_ % misses_per_round != 0) return false;
    const bool is_bad = allocations - std::exchange(round_start_, allocations) < 4 * misses_per_round;
    bad_rounds_ = is_bad ? bad_rounds_ + 1 : 0;
    if (bad_rounds_ < patience) return false;
    bad_rounds_ = 0;
    rest_left_ = rest_walks_;
    rest_walks_ = std::min(4 * rest_walks_, longest_rest_walks);
    return true;
  }

  /// A thread that allocates only a few times goes without the memory for them.
  [[nodiscard]] bool is_worth_remembering() const { return misses_ >= 16; }

  /// After a walk while they rest. Returns whether to try them again.
  bool note_rest(uint64_t allocations) {
    if (--rest_left_ != 0) return false;
    round_start_ = allocations;
    return true;
  }

 private:
  static constexpr uint32_t misses_per_round = 512;
  static constexpr uint32_t patience = 4;  ///< In rounds.
  static constexpr uint32_t longest_rest_walks = 1 << 21;

  uint64_t round_start_ = 0;
  uint64_t misses_ = 0;
  uint32_t bad_rounds_ = 0;
  uint32_t rest_walks_ = 1 << 16;
  uint32_t rest_left_ = 0;
};

}  // namespace memlog
