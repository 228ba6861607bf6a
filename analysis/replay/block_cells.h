// The live blocks of one busy region of addresses, with a word for each place where a block can start.
// That takes half as much memory as the region spans, and finding a block takes no search.
#pragma once

#include <cstdint>
#include <memory>

#include "model/catalog.h"

namespace memlog {

struct LiveBlock {
  uint64_t size_bytes = 0;
  SiteId site = SiteId::unknown;
  ThreadId thread{};
  uint32_t birth = 0;

  bool operator==(const LiveBlock&) const = default;
};

class BlockCells {
 public:
  static constexpr unsigned offset_bits = 18;
  static constexpr unsigned site_bits = 26;

  void open() { cells_ = std::make_unique<uint64_t[]>(count); }
  /// Returns the bytes that this took.
  size_t make_room_for_births() {
    if (births_) return 0;
    births_ = std::make_unique<uint32_t[]>(count);
    return count * sizeof(uint32_t);
  }
  [[nodiscard]] bool is_open() const { return cells_ != nullptr; }
  [[nodiscard]] size_t memory_bytes() const {
    return (cells_ ? count * sizeof(uint64_t) : 0) + (births_ ? count * sizeof(uint32_t) : 0);
  }

  /// What the addresses of one region that can have a cell have in common.
  static uint64_t key_of(uint64_t address) { return address & ~((count - 1) * alignment); }

  /// The members below are only for an address of which this is true.
  [[nodiscard]] bool covers(uint64_t address) const { return is_open() && address % alignment == 0; }
  [[nodiscard]] bool is_taken(uint64_t address) const { return cells_[place_of(address)] != vacant; }
  void prefetch(uint64_t address) const { __builtin_prefetch(&cells_[place_of(address)], 1); }

  /// False, with nothing changed, if the cell is taken or the block doesn't fit one.
  [[gnu::always_inline]] bool fill(uint64_t address, const LiveBlock& block) {
    const size_t place = place_of(address);
    const uint64_t thread = index_of(block.thread);
    if ((cells_[place] | block.size_bytes >> size_bits | thread >> thread_bits) != 0) [[unlikely]]
      return false;
    if (block.birth != 0) {
      if (!births_) return false;
      births_[place] = block.birth;
    }
    cells_[place] = (index_of(block.site) << site_shift) + (block.size_bytes << size_shift) + thread * 2 + 1;
    return true;
  }

  /// False, with nothing changed, if the cell has no block.
  [[gnu::always_inline]] bool take(uint64_t address, LiveBlock& block) {
    const size_t place = place_of(address);
    if (!has_block(place)) [[unlikely]]
      return false;
    block = block_at(place);
    cells_[place] = vacant;
    if (births_) births_[place] = 0;
    return true;
  }

  /// Says that a block starts here which is kept elsewhere, and takes that back.
  void reserve(uint64_t address) { cells_[place_of(address)] = reserved; }
  void release(uint64_t address) { cells_[place_of(address)] = vacant; }

  /// Calls `visit` with each block's offset and the block.
  template <class Visitor>
  void for_each(Visitor visit) const {
    for (size_t place = 0; is_open() && place < count; ++place) {
      if (has_block(place)) visit(place * alignment, block_at(place));
    }
  }
  [[nodiscard]] size_t count_blocks() const {
    size_t blocks = 0;
    for_each([&](uint64_t /*offset*/, const LiveBlock& /*block*/) { ++blocks; });
    return blocks;
  }

 private:
  static constexpr uint64_t alignment = 16;
  static constexpr size_t count = (size_t{1} << offset_bits) / alignment;

  // A cell with a block is, from its low end: a set bit, the thread, the size and the site.
  static constexpr unsigned thread_bits = 17;
  static constexpr unsigned size_shift = 1 + thread_bits;
  static constexpr unsigned site_shift = 64 - site_bits;
  static constexpr unsigned size_bits = site_shift - size_shift;
  static constexpr uint64_t vacant = 0;
  static constexpr uint64_t reserved = 2;

  static size_t place_of(uint64_t address) { return address / alignment % count; }
  [[nodiscard]] bool has_block(size_t place) const { return cells_[place] % 2 != 0; }
  [[nodiscard]] LiveBlock block_at(size_t place) const {
    const uint64_t cell = cells_[place];
    return {(cell >> size_shift) % (1U << size_bits), static_cast<SiteId>(cell >> site_shift),
            static_cast<ThreadId>(cell / 2 % (1U << thread_bits)), births_ ? births_[place] : 0};
  }

  std::unique_ptr<uint64_t[]> cells_;
  std::unique_ptr<uint32_t[]> births_;
};

}  // namespace memlog
