// Which block an address lies in. A search through all of millions of blocks would miss the cache at every
// step, so a table of pages leaves it a few dozen.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <cstdint>
#include <vector>

#include "graph/edges.h"

namespace memlog {

/// Numbers the blocks in the order of their addresses.
class BlockIndex {
 public:
  class Builder;

  [[nodiscard]] size_t size() const { return entries_.size(); }
  [[nodiscard]] uint64_t address(Node block) const { return entries_[block].address; }
  [[nodiscard]] uint64_t size_bytes(Node block) const {
    const Entry& entry = entries_[block];
    return entry.size_bytes != huge_size ? entry.size_bytes : huge_sizes_.at(entry.address);
  }
  /// A number that the index's user keeps with each block.
  [[nodiscard]] uint32_t label(Node block) const { return entries_[block].label; }
  void set_label(Node block, uint32_t label) { entries_[block].label = label; }

  /// The last block that starts at the address or below, or no_node.
  [[nodiscard]] Node at_or_below(uint64_t address) const;
  /// Has what that will need fetched meanwhile.
  void prefetch_near(uint64_t address) const;
  [[gnu::always_inline]] void prefetch(Node block) const { __builtin_prefetch(&entries_[block]); }

 private:
  static constexpr unsigned page_bits = 10;
  static constexpr unsigned region_bits = 18;
  static constexpr size_t pages_per_region = size_t{1} << (region_bits - page_bits);
  static constexpr uint32_t huge_size = UINT32_MAX;

  struct Entry {
    uint64_t address;
    uint32_t size_bytes;
    uint32_t label;
  };
  /// For each page, how many blocks start below it. The last is for the page after the region.
  using Pages = std::array<Node, pages_per_region + 1>;

  static size_t page_of(uint64_t address) { return (address >> page_bits) % pages_per_region; }

  /// Where the block at the address would be if those of its page were evenly spread.
  static Node guess(const Pages& pages, uint64_t address) {
    const Node first = pages[page_of(address)];
    const uint64_t count = pages[page_of(address) + 1] - first;
    return first + static_cast<Node>(count * (address % (1U << page_bits)) >> page_bits);
  }

  std::vector<Entry> entries_;
  absl::flat_hash_map<uint64_t, uint64_t> huge_sizes_;
  /// Only the regions in which some block starts, in order.
  std::vector<uint64_t> region_numbers_;
  std::vector<Pages> regions_;
  absl::flat_hash_map<uint64_t, uint32_t> region_places_;
};

class BlockIndex::Builder {
 public:
  /// With room for this many, which spares it growing.
  explicit Builder(size_t block_count = 0);

  /// In any order, and each address once. Throws Error.
  void add(uint64_t address, uint64_t size_bytes, uint32_t label);
  BlockIndex finish() &&;

 private:
  BlockIndex index_;
};

}  // namespace memlog
