// The live blocks of one address space, at 13 to 26 bytes each.
//
// Each 256 KiB region of addresses has a small hash table of its own. Allocators hand out neighbouring
// addresses, so the table in use is usually in the cache; an entry needs only an offset; and growing copies
// one region's entries, never the whole heap's. A general-purpose map has none of the three.
#pragma once

#include <bit>
#include <cstdint>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

namespace memlog {

struct LiveBlock {
  static constexpr uint32_t no_origin = UINT32_MAX;

  uint64_t size_bytes = 0;
  uint32_t origin = no_origin;
  uint32_t birth = 0;  ///< Kept only on request, and given back only by for_each.

  [[nodiscard]] bool exists() const { return origin != no_origin; }
};

class BlockTable {
 public:
  static constexpr uint32_t max_origins = 1U << 26;

  explicit BlockTable(bool keeps_births = false);

  /// `origin` is below max_origins. Changes nothing, and returns false, if the address is already live.
  bool insert(uint64_t address, uint64_t size_bytes, uint32_t origin, uint32_t birth) {
    Region& region = directory_[home_of(address >> offset_bits)];
    if (region.number == address >> offset_bits && region.blocks < region.quick_limit &&
        size_bytes < large_size) [[likely]] {
      const uint64_t hash = hash_of(address);
      Bucket& bucket = region.buckets[region.home_of(hash)];
      const uint64_t vacant = bucket.vacancies();
      if ((bucket.matches(hash) | bucket.overflows()) == 0 && vacant != 0) [[likely]] {
        bucket.occupy(first_slot(vacant), hash, pack(address, size_bytes, origin));
        ++region.blocks;
        return true;
      }
    }
    return insert_anywhere(address, {size_bytes, origin, birth});
  }

  /// Returns the block that was at the address, if one existed.
  LiveBlock erase(uint64_t address) {
    Region& region = directory_[home_of(address >> offset_bits)];
    if (region.number == address >> offset_bits) [[likely]] {
      const uint64_t hash = hash_of(address);
      Bucket& bucket = region.buckets[region.home_of(hash)];
      if (const uint64_t matches = bucket.matches(hash); matches != 0) [[likely]] {
        const unsigned slot = first_slot(matches);
        const uint64_t entry = bucket.entries[slot];
        if (offset_in(entry) == offset_in(address) && size_in(entry) != large_size) [[likely]] {
          bucket.vacate(slot);
          --region.blocks;
          return {size_in(entry), origin_in(entry)};
        }
      }
    }
    return erase_anywhere(address);
  }

  /// Whether prefetching is likely to save more than it costs.
  [[nodiscard]] bool outgrows_cache() const { return memory_bytes_ > (size_t{256} << 10); }
  /// Asks the processor for the cache line that an insert or an erase of the address will need.
  [[gnu::always_inline]] void prefetch(uint64_t address) const {
    const Region& region = directory_[home_of(address >> offset_bits)];
    __builtin_prefetch(region.buckets.get() + region.home_of(hash_of(address)), 1);
  }

  void for_each(const std::function<void(const LiveBlock&)>& visit) const;

  [[nodiscard]] size_t memory_bytes() const { return memory_bytes_; }

 private:
  // An entry is, from its low end: the offset in the region, the size, the origin.
  static constexpr unsigned offset_bits = 18;
  static constexpr unsigned size_bits = 20;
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
    void occupy(unsigned slot, uint64_t hash, uint64_t entry) {
      control |= tag_of(hash) << (8 * slot);
      entries[slot] = entry;
    }
    void vacate(unsigned slot) { control &= ~(uint64_t{0xff} << (8 * slot)); }
  };

  struct Region {
    static constexpr uint64_t unused = UINT64_MAX;

    uint64_t number = unused;
    std::unique_ptr<Bucket[]> buckets;
    std::unique_ptr<uint32_t[]> births;  ///< `slots` to a bucket.
    uint32_t bucket_count = 0;
    uint32_t blocks = 0;
    uint32_t quick_limit = 0;  ///< The inlined insert serves while `blocks` is below this.

    [[nodiscard]] size_t home_of(uint64_t hash) const { return ((hash >> 32) * bucket_count) >> 32; }
    [[nodiscard]] size_t after(size_t bucket) const { return bucket + 1 == bucket_count ? 0 : bucket + 1; }
  };

  static uint64_t offset_in(uint64_t word) { return word & ((uint64_t{1} << offset_bits) - 1); }
  static uint64_t size_in(uint64_t entry) { return (entry >> offset_bits) & large_size; }
  static uint32_t origin_in(uint64_t entry) {
    return static_cast<uint32_t>(entry >> (offset_bits + size_bits));
  }
  static uint64_t pack(uint64_t address, uint64_t size_bytes, uint64_t origin) {
    return offset_in(address) | size_bytes << offset_bits | origin << (offset_bits + size_bits);
  }
  /// The golden ratio spreads small multiples best, so the alignment's zeros go to the other end.
  static uint64_t hash_of(uint64_t address) { return std::rotr(offset_in(address), 4) * golden_ratio; }
  static unsigned first_slot(uint64_t top_bits) {
    return static_cast<unsigned>(std::countr_zero(top_bits)) / 8;
  }
  [[nodiscard]] size_t home_of(uint64_t number) const { return (number * golden_ratio) >> directory_shift_; }

  bool insert_anywhere(uint64_t address, LiveBlock block);
  LiveBlock erase_anywhere(uint64_t address);
  /// The region with this number, or the unused one that would become it.
  Region& find_region(uint64_t number);
  static bool find_entry(const Region& region, uint64_t address, size_t& bucket, unsigned& slot);
  static void place(Region& region, uint64_t entry, uint32_t birth);
  void resize(Region& region, uint32_t bucket_count);
  void tidy();

  std::vector<Region> directory_;
  unsigned directory_shift_;
  uint32_t blocks_per_bucket_;
  size_t regions_ = 0;
  size_t memory_bytes_ = 0;
  size_t tidy_at_bytes_;
  bool keeps_births_;
  std::unordered_map<uint64_t, uint64_t> large_sizes_;
};

}  // namespace memlog
