#include "replay/block_table.h"

#include <algorithm>
#include <utility>

namespace memlog {
namespace {

constexpr size_t first_directory_size = 4;
constexpr size_t least_tidied_bytes = size_t{1} << 20;

unsigned shift_for(size_t directory_size) {
  return 64 - static_cast<unsigned>(std::countr_zero(directory_size));
}

}  // namespace

BlockTable::BlockTable(bool keeps_births)
    : directory_(first_directory_size),
      directory_shift_(shift_for(first_directory_size)),
      // Fuller buckets pay for the births, so that a block stays under 32 bytes.
      blocks_per_bucket_(keeps_births ? 6 : 5),
      tidy_at_bytes_(least_tidied_bytes),
      keeps_births_(keeps_births) {}

BlockTable::Region& BlockTable::find_region(uint64_t number) {
  size_t index = home_of(number);
  while (directory_[index].number != number && directory_[index].number != Region::unused) {
    index = (index + 1) & (directory_.size() - 1);
  }
  return directory_[index];
}

bool BlockTable::find_entry(const Region& region, uint64_t address, size_t& bucket, unsigned& slot) {
  const uint64_t hash = hash_of(address);
  bucket = region.home_of(hash);
  for (uint32_t left = region.bucket_count; left > 0; --left, bucket = region.after(bucket)) {
    const Bucket& candidates = region.buckets[bucket];
    for (uint64_t matches = candidates.matches(hash); matches != 0; matches &= matches - 1) {
      slot = first_slot(matches);
      if (offset_in(candidates.entries[slot]) == offset_in(address)) return true;
    }
    if (candidates.overflows() == 0) break;
  }
  return false;
}

void BlockTable::place(Region& region, uint64_t entry, uint32_t birth) {
  const uint64_t hash = hash_of(entry);
  size_t index = region.home_of(hash);
  for (; region.buckets[index].vacancies() == 0; index = region.after(index)) {
    Bucket& full = region.buckets[index];
    if (full.overflows() != Bucket::countless_overflows) full.control += Bucket::one_overflow;
  }
  const unsigned slot = first_slot(region.buckets[index].vacancies());
  region.buckets[index].occupy(slot, hash, entry);
  if (region.births) region.births[index * slots + slot] = birth;
}

void BlockTable::resize(Region& region, uint32_t bucket_count) {
  const auto buckets = std::exchange(region.buckets, nullptr);
  const auto births = std::exchange(region.births, nullptr);
  const uint32_t old_count = std::exchange(region.bucket_count, bucket_count);
  const size_t bucket_bytes = sizeof(Bucket) + (keeps_births_ ? slots * sizeof(uint32_t) : 0);
  memory_bytes_ = memory_bytes_ - old_count * bucket_bytes + bucket_count * bucket_bytes;
  if (bucket_count == 0) return;

  region.buckets = std::make_unique<Bucket[]>(bucket_count);
  if (keeps_births_) region.births = std::make_unique<uint32_t[]>(size_t{bucket_count} * slots);
  region.quick_limit = keeps_births_ ? 0 : bucket_count * blocks_per_bucket_;
  for (size_t index = 0; index < old_count; ++index) {
    for (uint64_t left = buckets[index].occupants(); left != 0; left &= left - 1) {
      const unsigned slot = first_slot(left);
      place(region, buckets[index].entries[slot], births ? births[index * slots + slot] : 0);
    }
  }
}

/// Gives back what regions no longer need, or a program that wanders through its address space would cost
/// memory without end. Doing so only when the table has doubled keeps a region that empties and refills
/// cheap.
void BlockTable::tidy() {
  std::vector<Region> kept;
  for (Region& region : directory_) {
    if (region.blocks == 0) {
      resize(region, 0);
      continue;
    }
    if (region.blocks < region.bucket_count) resize(region, std::bit_ceil(region.blocks / 2 + 1));
    kept.push_back(std::move(region));
  }
  regions_ = kept.size();
  directory_ = std::vector<Region>(std::max(directory_.size() / 2, std::bit_ceil(4 * (regions_ + 1))));
  directory_shift_ = shift_for(directory_.size());
  for (Region& region : kept) find_region(region.number) = std::move(region);
  tidy_at_bytes_ = std::max(least_tidied_bytes, 2 * memory_bytes_);
}

bool BlockTable::insert_anywhere(uint64_t address, LiveBlock block) {
  if (2 * (regions_ + 1) > directory_.size() || memory_bytes_ > tidy_at_bytes_) tidy();
  Region& region = find_region(address >> offset_bits);
  if (region.number == Region::unused) {
    region.number = address >> offset_bits;
    ++regions_;
  }
  size_t bucket = 0;
  unsigned slot = 0;
  if (find_entry(region, address, bucket, slot)) return false;

  if (region.blocks >= region.bucket_count * blocks_per_bucket_) {
    resize(region, std::max(1U, 2 * region.bucket_count));
  }
  if (block.size_bytes >= large_size) large_sizes_[address] = block.size_bytes;
  place(region, pack(address, std::min(block.size_bytes, large_size), block.origin), block.birth);
  ++region.blocks;
  return true;
}

LiveBlock BlockTable::erase_anywhere(uint64_t address) {
  Region& region = find_region(address >> offset_bits);
  size_t bucket = 0;
  unsigned slot = 0;
  if (!find_entry(region, address, bucket, slot)) return {};

  const uint64_t entry = region.buckets[bucket].entries[slot];
  LiveBlock block{size_in(entry), origin_in(entry)};
  if (block.size_bytes == large_size) block.size_bytes = large_sizes_.extract(address).mapped();
  region.buckets[bucket].vacate(slot);
  --region.blocks;
  for (size_t index = region.home_of(hash_of(address)); index != bucket; index = region.after(index)) {
    Bucket& passed = region.buckets[index];
    if (passed.overflows() != Bucket::countless_overflows) passed.control -= Bucket::one_overflow;
  }
  return block;
}

void BlockTable::for_each(const std::function<void(const LiveBlock&)>& visit) const {
  for (const Region& region : directory_) {
    for (size_t index = 0; index < region.bucket_count; ++index) {
      for (uint64_t left = region.buckets[index].occupants(); left != 0; left &= left - 1) {
        const unsigned slot = first_slot(left);
        const uint64_t entry = region.buckets[index].entries[slot];
        LiveBlock block{size_in(entry), origin_in(entry)};
        if (block.size_bytes == large_size) {
          block.size_bytes = large_sizes_.at(region.number << offset_bits | offset_in(entry));
        }
        if (region.births) block.birth = region.births[index * slots + slot];
        visit(block);
      }
    }
  }
}

}  // namespace memlog
