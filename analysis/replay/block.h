// A block of memory, and what can happen to one.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "model/catalog.h"

namespace memlog {

enum class MemoryKind : uint8_t { heap, pools, mapped };
inline constexpr std::array memory_kinds{MemoryKind::heap, MemoryKind::pools, MemoryKind::mapped};

struct Block {
  uint64_t size_bytes = 0;  ///< As requested.
  /// What to add to sums: size_bytes and 1, scaled up if the block was sampled. Of a mapping it is the part
  /// concerned, and the count is 0 in every unmap but that of its last page. No sum of `bytes` over a replay
  /// passes INT64_MAX.
  uint64_t bytes = 0;
  double count = 1;
  SiteId site = SiteId::unknown;
  ThreadId thread{};  ///< The one that allocated it.
  ProcessId process{};
  uint32_t birth = 0;  ///< What LiveHeap::set_birth had last been given.
  bool sampled = false;
};

/// A block's allocation, or its free matched to it.
struct BlockChange : Block {
  enum class Action : uint8_t {
    allocate,
    free,
    overwrite,  ///< No free was logged, but the next change allocates at its address.
  };

  Action action = Action::allocate;
  bool was_latest = false;  ///< The log has no later allocation by its thread.
  bool temporary = false;   ///< And there was none: pauses and sampling hide some.
  ThreadId by{};

  [[nodiscard]] bool is_free() const { return action != Action::allocate; }

  // Frees and allocations alternate unpredictably, so listeners use this arithmetic and not a branch.
  [[nodiscard]] uint64_t allocation_mask() const { return static_cast<uint64_t>(is_free()) - 1; }
  [[nodiscard]] uint64_t allocated_bytes() const { return bytes & allocation_mask(); }
  [[nodiscard]] double allocations() const {
    return std::bit_cast<double>(std::bit_cast<uint64_t>(count) & allocation_mask());
  }
  /// Modulo 2^64.
  [[nodiscard]] uint64_t added_bytes() const { return 2 * allocated_bytes() - bytes; }
};

/// In the order in which they happened, all at one time.
using BlockChanges = std::span<const BlockChange>;

/// A heap block that was short-lived, or that took the place of a smaller one.
struct ChurnEvent : Block {
  bool is_growth_step = false;
  uint64_t replaced_bytes = 0;
};

}  // namespace memlog
