#include "replay/block_table.h"

#include <algorithm>
#include <utility>

#include "read/limits.h"

namespace memlog {
namespace {

static_assert(limits::max_table_entries <= BlockTable::max_sites);

/// What a region takes just after it has grown. It takes about half as much just before.
constexpr size_t bytes_per_block = 30;
constexpr size_t first_directory_size = 4;
/// Or a few regions that take turns to be empty would drop each other at every allocation.
constexpr size_t least_tidied_directory_size = 512;
constexpr size_t roomy_directory_size = 2048;
constexpr size_t least_tidied_bytes = size_t{1} << 20;
constexpr size_t least_tidied_cells_bytes = size_t{16} << 20;

unsigned shift_for(size_t directory_size) {
  return 64 - static_cast<unsigned>(std::countr_zero(directory_size));
}

}  // namespace

size_t BlockTable::Region::memory_bytes() const {
  const size_t columns = (threads.each ? 1 : 0) + (births.each ? 1 : 0);
  return bucket_count * (sizeof(Bucket) + columns * slots * sizeof(uint32_t));
}

BlockTable::BlockTable()
    : directory_(first_directory_size),
      directory_shift_(shift_for(first_directory_size)),
      tidy_at_bytes_(least_tidied_bytes),
      tidy_at_cells_bytes_(least_tidied_cells_bytes) {}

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

void BlockTable::place(Region& region, uint64_t address, const LiveBlock& block) {
  size_t index = region.home_of(hash_of(address));
  for (; region.buckets[index].vacancies() == 0; index = region.after(index)) {
    Bucket& full = region.buckets[index];
    if (full.overflows() != Bucket::countless_overflows) full.control += Bucket::one_overflow;
  }
  region.occupy(index, first_slot(region.buckets[index].vacancies()), address, block);
}

[[gnu::noinline]] void BlockTable::rebuild(Region& region, const LiveBlock* newcomer) {
  Region old = std::exchange(region, {});
  region.number = old.number;
  region.cells_key = old.cells_key;
  region.cells = std::move(old.cells);
  region.inserts = old.inserts;
  region.blocks = old.blocks;
  region.threads.common = old.threads.common;
  region.births.common = old.births.common;
  bool threads_differ = old.threads.each != nullptr;
  bool births_differ = old.births.each != nullptr;
  if (newcomer != nullptr && old.bucket_count == 0) {
    region.threads.common = newcomer->thread;
    region.births.common = newcomer->birth;
  } else if (newcomer != nullptr) {
    threads_differ |= newcomer->thread != old.threads.common;
    births_differ |= newcomer->birth != old.births.common;
  }

  const size_t columns = (threads_differ ? 1 : 0) + (births_differ ? 1 : 0);
  const size_t bucket_bytes = sizeof(Bucket) + columns * slots * sizeof(uint32_t);
  const size_t bucket_count = std::max<size_t>((old.blocks + 1) * bytes_per_block / bucket_bytes, 1);
  region.bucket_count = static_cast<uint32_t>(bucket_count);
  // Fuller buckets pay for the columns.
  region.most_blocks = std::max(region.bucket_count * (columns == 0 ? 5 : 6), old.blocks + 1);
  region.buckets = std::make_unique<Bucket[]>(bucket_count);
  if (threads_differ) region.threads.each = std::make_unique<ThreadId[]>(bucket_count * slots);
  if (births_differ) region.births.each = std::make_unique<uint32_t[]>(bucket_count * slots);
  old.for_each([&](uint64_t address, const LiveBlock& block) { place(region, address, block); });
  memory_bytes_ += region.memory_bytes() - old.memory_bytes();
}

[[gnu::noinline]] void BlockTable::open_cells(Region& region) {
  const Region old = std::exchange(region, {});
  region.number = old.number;
  region.cells_key = BlockCells::key_of(old.number << offset_bits);
  region.cells.open();
  memory_bytes_ -= old.memory_bytes();
  cells_bytes_ += region.cells.memory_bytes();
  old.for_each([&](uint64_t address, LiveBlock block) {
    if (block.size_bytes == large_size) block.size_bytes = large_sizes_.extract(address).mapped();
    add(region, address, block);
  });
}

void BlockTable::close_cells_if_sparse(Region& region) {
  if (!region.cells.is_open() || region.cells.count_blocks() * bytes_per_block >= region.cells.memory_bytes())
    return;
  cells_bytes_ -= region.cells.memory_bytes();
  region.inserts = 0;
  region.cells_key = Region::unused;
  std::exchange(region.cells, {}).for_each([&](uint64_t offset, const LiveBlock& block) {
    add(region, region.number << offset_bits | offset, block);
  });
}

[[gnu::noinline]] void BlockTable::move_to_directory(std::vector<Region> regions, size_t size) {
  directory_ = std::vector<Region>(size);
  directory_shift_ = shift_for(size);
  for (Region& region : regions) {
    if (region.number != Region::unused) find_region(region.number) = std::move(region);
  }
}

void BlockTable::double_directory() {
  const size_t size = 2 * directory_.size();
  move_to_directory(std::move(directory_), size);
}

/// Gives back what regions no longer need, or a program that wanders through its address space would cost
/// memory without end. Doing so only when the table has doubled keeps a region that empties and refills
/// cheap.
[[gnu::noinline]] void BlockTable::tidy() {
  std::vector<Region> kept;
  const bool tidies_cells = cells_bytes_ > tidy_at_cells_bytes_;
  for (Region& region : directory_) {
    if (tidies_cells) close_cells_if_sparse(region);
    if (region.blocks == 0 && !region.cells.is_open()) {
      memory_bytes_ -= region.memory_bytes();
      continue;
    }
    if (region.blocks < region.bucket_count) rebuild(region, nullptr);
    kept.push_back(std::move(region));
  }
  regions_ = kept.size();
  move_to_directory(std::move(kept), std::max(directory_.size() / 2, std::bit_ceil(4 * (regions_ + 1))));
  tidy_at_bytes_ = std::max(least_tidied_bytes, 2 * memory_bytes_);
  if (tidies_cells) tidy_at_cells_bytes_ = std::max(least_tidied_cells_bytes, 2 * cells_bytes_);
}

[[gnu::flatten]] bool BlockTable::insert_slowly(uint64_t address, uint64_t size_bytes, SiteId site,
                                                ThreadId thread, uint32_t birth) {
  const LiveBlock block{size_bytes, site, thread, birth};
  // In a directory this empty, neighbouring regions never share a home.
  const bool is_crowded = 3 * (regions_ + 1) > directory_.size();
  if (is_crowded && directory_.size() < least_tidied_directory_size) {
    double_directory();
  } else if (is_crowded || memory_bytes_ > tidy_at_bytes_ || cells_bytes_ > tidy_at_cells_bytes_) {
    tidy();
  }
  Region& region = find_region(address >> offset_bits);
  if (region.number == Region::unused) {
    region.number = address >> offset_bits;
    ++regions_;
  }
  size_t bucket = 0;
  unsigned slot = 0;
  if (region.cells.covers(address) ? region.cells.is_taken(address)
                                   : find_entry(region, address, bucket, slot))
    return false;
  if (!region.cells.is_open() && ++region.inserts == busy_inserts) open_cells(region);
  add(region, address, block);
  // Cells are found quickly only in a region that is at its home, which one of another arena may have taken.
  if (region.cells.is_open() && directory_[home_of(region.number)].number != region.number &&
      directory_.size() < roomy_directory_size)
    double_directory();
  return true;
}

void BlockTable::add(Region& region, uint64_t address, LiveBlock block) {
  if (region.cells.covers(address)) {
    if (block.birth != 0) cells_bytes_ += region.cells.make_room_for_births();
    if (region.cells.fill(address, block)) return;
    region.cells.reserve(address);
  }
  if (region.blocks >= region.most_blocks || !region.threads.takes(block.thread) ||
      !region.births.takes(block.birth)) {
    rebuild(region, &block);
  }
  if (block.size_bytes >= large_size) large_sizes_[address] = std::exchange(block.size_bytes, large_size);
  place(region, address, block);
  ++region.blocks;
}

[[gnu::flatten]] std::optional<LiveBlock> BlockTable::erase_slowly(uint64_t address) {
  Region& region = find_region(address >> offset_bits);
  if (region.cells.covers(address)) {
    if (LiveBlock block; region.cells.take(address, block)) return block;
    region.cells.release(address);
  }
  size_t bucket = 0;
  unsigned slot = 0;
  if (!find_entry(region, address, bucket, slot)) return std::nullopt;

  LiveBlock block = region.block_at(bucket, slot);
  if (block.size_bytes == large_size) block.size_bytes = large_sizes_.extract(address).mapped();
  region.buckets[bucket].vacate(slot);
  --region.blocks;
  for (size_t index = region.home_of(hash_of(address)); index != bucket; index = region.after(index)) {
    Bucket& passed = region.buckets[index];
    if (passed.overflows() != Bucket::countless_overflows) passed.control -= Bucket::one_overflow;
  }
  return block;
}

size_t BlockTable::count() const {
  size_t blocks = 0;
  for (const Region& region : directory_) blocks += region.blocks + region.cells.count_blocks();
  return blocks;
}

}  // namespace memlog
