// The live blocks of one address space, at 13 to 30 bytes each, or in a busy region half of what it spans.
//
// Each 256 KiB region of addresses has a small hash table of its own. Allocators hand out neighbouring
// addresses, so the table in use is usually in the cache; an entry needs only an offset; and growing copies
// one region's entries, never the whole heap's. A general-purpose map has none of the three.
//
// A region that has seen many allocations also gets BlockCells, and its hash table then keeps only the
// blocks that they can't.
#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "replay/block_cells.h"

namespace memlog {

class BlockTable {
 public:
  static constexpr uint32_t max_sites = 1U << BlockCells::site_bits;

  BlockTable();

  /// An address that is about to be inserted or erased, with no other change between.
  struct Place {
    uint64_t address;
    BlockCells* cells;  ///< Null unless there is a quick way.
  };

  /// Apart from those two, so that the cell is on its way while a wrong guess between them is undone.
  [[nodiscard, gnu::always_inline]] Place find(uint64_t address) {
    Region& region = directory_[home_of(address >> offset_bits)];
    if (region.cells_key != BlockCells::key_of(address)) return {address, nullptr};
    region.cells.prefetch(address);
    return {address, &region.cells};
  }

  /// Changes nothing, and returns false, if the address is already live.
  [[gnu::always_inline]] bool insert(Place place, const LiveBlock& block) {
    if (place.cells != nullptr && place.cells->fill(place.address, block)) [[likely]]
      return true;
    return insert_slowly(place.address, block.size_bytes, block.site, block.thread, block.birth);
  }

  /// Gives the block that was at the address, or returns false if there was none.
  [[gnu::always_inline]] bool erase(Place place, LiveBlock& block) {
    if (place.cells != nullptr && place.cells->take(place.address, block)) [[likely]]
      return true;
    const std::optional<LiveBlock> found = erase_slowly(place.address);
    if (found) block = *found;
    return found.has_value();
  }

  /// Whether prefetching ahead is likely to save more than it costs. It is nearly a second lookup.
  [[nodiscard]] bool outgrows_cache() const { return memory_bytes() > (size_t{2} << 20); }
  /// Asks the processor for the cache line that an insert or an erase of the address will need.
  [[gnu::always_inline]] void prefetch(uint64_t address) const {
    const Region& region = directory_[home_of(address >> offset_bits)];
    if (region.cells.is_open()) [[likely]]
      return region.cells.prefetch(address);
    __builtin_prefetch(region.buckets.get() + region.home_of(hash_of(address)), 1);
  }

  /// Calls `visit` with each address and its block.
  template <class Visitor>
  void for_each(Visitor visit) const;
  /// Takes a walk through the cells.
  [[nodiscard]] size_t count() const;

  [[nodiscard]] size_t memory_bytes() const { return memory_bytes_ + cells_bytes_; }

 private:
  /// Enough to pay for clearing a region's cells.
  static constexpr uint32_t busy_inserts = 8192;
  // An entry is, from its low end: the offset in the region, the size, the site.
  static constexpr unsigned offset_bits = BlockCells::offset_bits;
  static constexpr unsigned size_bits = 20;
  static constexpr unsigned site_shift = offset_bits + size_bits;
  /// This size and those above it are in `large_sizes_`.
  static constexpr uint64_t large_size = (uint64_t{1} << size_bits) - 1;
  static constexpr uint64_t golden_ratio = 0x9e37'79b9'7f4a'7c15;
  static constexpr unsigned slots = 7;

  /// One cache line. Bytes 0 to 6 of `control` are 0 for a vacant slot, and otherwise a set top bit over 7
  /// bits of the entry's hash, so that all the slots are compared at once. Byte 7 counts the entries that
  /// found this bucket full and went on to the next.
  struct alignas(64) Bucket {
    static constexpr uint64_t each_byte = 0x0001'0101'0101'0101;
    static constexpr uint64_t top_bits = each_byte << 7;
    static constexpr uint64_t one_overflow = uint64_t{1} << 56;
    /// A count that gets here stays here.
    static constexpr uint64_t countless_overflows = 255;

    uint64_t control = 0;
    uint64_t entries[slots]{};

    static uint64_t tag_of(uint64_t hash) { return ((hash >> 24) & 0x7f) | 0x80; }
    /// The top bit of each slot that may hold the hash.
    [[nodiscard]] uint64_t matches(uint64_t hash) const {
      const uint64_t difference = control ^ (tag_of(hash) * each_byte);
      return (difference - each_byte) & ~difference & top_bits;
    }
    [[nodiscard]] uint64_t vacancies() const { return ~control & top_bits; }
    [[nodiscard]] uint64_t occupants() const { return control & top_bits; }
    [[nodiscard]] uint64_t overflows() const { return control >> 56; }
    void vacate(unsigned slot) { control &= ~(uint64_t{0xff} << (8 * slot)); }
  };

  /// A value for each slot of a region, stored once for as long as all its blocks have the same. Threads
  /// mostly keep to their own arenas, and births differ only if they are asked for.
  template <class Value>
  struct Column {
    std::unique_ptr<Value[]> each;
    Value common{};

    [[nodiscard]] bool takes(Value value) const { return each || value == common; }
    [[nodiscard]] Value at(size_t place) const { return each ? each[place] : common; }
    void set(size_t place, Value value) {
      if (each) each[place] = value;
    }
  };

  struct alignas(64) Region {
    static constexpr uint64_t unused = UINT64_MAX;

    uint64_t number = unused;
    uint64_t cells_key = unused;  ///< BlockCells::key_of its addresses, while its cells are open.
    BlockCells cells;
    std::unique_ptr<Bucket[]> buckets;
    Column<ThreadId> threads;
    Column<uint32_t> births;
    uint32_t bucket_count = 0;
    uint32_t blocks = 0;  ///< In the buckets.
    uint32_t inserts = 0;
    uint32_t most_blocks = 0;  ///< Before it must grow.

    /// The block's size is at most large_size.
    [[gnu::always_inline]] void occupy(size_t bucket, unsigned slot, uint64_t address,
                                       const LiveBlock& block) {
      buckets[bucket].control |= Bucket::tag_of(hash_of(address)) << (8 * slot);
      buckets[bucket].entries[slot] =
          offset_in(address) | block.size_bytes << offset_bits | uint64_t{index_of(block.site)} << site_shift;
      threads.set(bucket * slots + slot, block.thread);
      births.set(bucket * slots + slot, block.birth);
    }
    [[nodiscard]] LiveBlock block_at(size_t bucket, unsigned slot) const {
      const uint64_t entry = buckets[bucket].entries[slot];
      return {size_in(entry), static_cast<SiteId>(entry >> site_shift), threads.at(bucket * slots + slot),
              births.at(bucket * slots + slot)};
    }
    /// Calls `visit` with the address and the block of each entry in the buckets.
    template <class Visitor>
    void for_each(Visitor visit) const;
    [[nodiscard]] size_t memory_bytes() const;

    [[nodiscard]] size_t home_of(uint64_t hash) const { return ((hash >> 32) * bucket_count) >> 32; }
    [[nodiscard]] size_t after(size_t bucket) const { return bucket + 1 == bucket_count ? 0 : bucket + 1; }
  };

  static uint64_t offset_in(uint64_t word) { return word & ((uint64_t{1} << offset_bits) - 1); }
  static uint64_t size_in(uint64_t entry) { return (entry >> offset_bits) & large_size; }
  /// The golden ratio spreads small multiples best, so the alignment's zeros go to the other end.
  static uint64_t hash_of(uint64_t address) { return std::rotr(offset_in(address), 4) * golden_ratio; }
  static unsigned first_slot(uint64_t top_bits) {
    return static_cast<unsigned>(std::countr_zero(top_bits)) / 8;
  }
  [[nodiscard]] size_t home_of(uint64_t number) const { return (number * golden_ratio) >> directory_shift_; }

  /// It takes the block in pieces, so that the caller's needn't be in memory.
  bool insert_slowly(uint64_t address, uint64_t size_bytes, SiteId site, ThreadId thread, uint32_t birth);
  std::optional<LiveBlock> erase_slowly(uint64_t address);
  /// The address is not live.
  void add(Region& region, uint64_t address, LiveBlock block);
  /// The region with this number, or the unused one that would become it.
  Region& find_region(uint64_t number);
  static bool find_entry(const Region& region, uint64_t address, size_t& bucket, unsigned& slot);
  static void place(Region& region, uint64_t address, const LiveBlock& block);
  /// Gives the region new buckets, which fit its blocks and `newcomer`, if there is one.
  void rebuild(Region& region, const LiveBlock* newcomer);
  void open_cells(Region& region);
  void close_cells_if_sparse(Region& region);
  void tidy();
  void double_directory();
  void move_to_directory(std::vector<Region> regions, size_t size);

  std::vector<Region> directory_;
  unsigned directory_shift_;
  size_t regions_ = 0;
  size_t memory_bytes_ = 0;
  size_t cells_bytes_ = 0;
  size_t tidy_at_bytes_;
  size_t tidy_at_cells_bytes_;
  std::unordered_map<uint64_t, uint64_t> large_sizes_;
};

template <class Visitor>
void BlockTable::Region::for_each(Visitor visit) const {
  for (size_t index = 0; index < bucket_count; ++index) {
    for (uint64_t left = buckets[index].occupants(); left != 0; left &= left - 1) {
      const unsigned slot = first_slot(left);
      visit(number << offset_bits | offset_in(buckets[index].entries[slot]), block_at(index, slot));
    }
  }
}

template <class Visitor>
void BlockTable::for_each(Visitor visit) const {
  for (const Region& region : directory_) {
    region.cells.for_each([&](uint64_t offset, const LiveBlock& block) {
      visit(region.number << offset_bits | offset, block);
    });
    region.for_each([&](uint64_t address, LiveBlock block) {
      if (block.size_bytes == large_size) block.size_bytes = large_sizes_.at(address);
      visit(address, block);
    });
  }
}

}  // namespace memlog
