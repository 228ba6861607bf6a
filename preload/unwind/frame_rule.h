// What a CFI row comes to for nearly all compiled code: a word's worth, cached for the whole process.
#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "unwind/cfi.h"

namespace memlog::unwind {

class FrameRule {
 public:
  enum Kind : uint8_t {
    unknown,  ///< Not in the cache.
    outermost,
    from_sp,    ///< The CFA is the stack pointer plus cfa_offset.
    from_fp,    ///< The CFA is the frame pointer plus cfa_offset.
    realigned,  ///< The CFA is stored at the frame pointer plus cfa_offset; the frame pointer points at the
                ///< caller's.
    complex,    ///< Needs every register.
    // The rest have no unwind information.
    generated,  ///< Outside any module. It isn't cached, since a module may be loaded there.
    untabled,   ///< In a module, and yet to be judged as one of the next two.
    chained,    ///< Its function keeps a frame pointer.
    dead_end,
  };

  FrameRule() = default;
  explicit FrameRule(Kind kind) : bits_(kind) {}
  /// Complex, if an offset doesn't fit.
  FrameRule(Kind kind, int64_t cfa_offset, int64_t return_offset, int64_t fp_offset);

  // Not bit-fields, which GCC takes apart and puts together again at every copy.
  [[nodiscard]] Kind kind() const { return static_cast<Kind>(bits_); }
  [[nodiscard]] int64_t cfa_offset() const { return static_cast<int64_t>(bits_) >> 40; }
  /// From the CFA.
  [[nodiscard]] int64_t return_offset() const { return int64_t{static_cast<int16_t>(bits_ >> 8)} * 8; }
  /// From the CFA; 0 if the function leaves the frame pointer alone.
  [[nodiscard]] int64_t fp_offset() const { return int64_t{static_cast<int16_t>(bits_ >> 24)} * 8; }

  bool operator==(const FrameRule&) const = default;

 private:
  uint64_t bits_ = unknown;
};
static_assert(sizeof(FrameRule) == sizeof(uint64_t));

FrameRule simplified(const CfiRow& row);

class RuleCache {
 public:
  [[nodiscard, gnu::always_inline]] FrameRule find(uintptr_t pc) {
    const Entry* pair = pair_for(pc);
    uint64_t rule = pair[0].rule.load(std::memory_order_relaxed);
    if ((pair[0].check.load(std::memory_order_relaxed) ^ rule) != pc) [[unlikely]] {
      rule = pair[1].rule.load(std::memory_order_relaxed);
      if ((pair[1].check.load(std::memory_order_relaxed) ^ rule) != pc) return {};
    }
    return std::bit_cast<FrameRule>(rule);
  }
  void add(uintptr_t pc, FrameRule rule);
  void forget_all();
  [[nodiscard]] bool has_forgotten() const { return has_forgotten_.load(std::memory_order_relaxed); }

 private:
  /// No lock and no ordering: `check` is the address xor the rule, so halves from two writers match nothing.
  struct Entry {
    std::atomic<uint64_t> check;
    std::atomic<uint64_t> rule;
  };

  // Small programs stay in the first table. The second is mapped when that one has had many misses.
  static constexpr size_t small_count = 1 << 10;
  static constexpr size_t large_count = 1 << 16;

  /// An address may be in either entry of a pair.
  Entry* pair_for(uintptr_t pc) {
    const uint64_t hash = pc * 0x9e37'79b9'7f4a'7c15ULL >> 48;
    Entry* large = large_.load(std::memory_order_relaxed);
    return large != nullptr ? &large[hash & (large_count - 2)] : &small_[hash & (small_count - 2)];
  }

  std::atomic<Entry*> large_;  // Published once, already zeroed by the kernel.
  Entry small_[small_count];
  std::atomic<uint32_t> miss_count_;
  std::atomic<bool> has_forgotten_;
};

/// By return address.
inline constinit RuleCache rule_cache;

}  // namespace memlog::unwind
