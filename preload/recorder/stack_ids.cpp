#include "recorder/stack_ids.h"

#include <bit>
#include <cstring>

namespace memlog {
namespace {

constexpr size_t first_bytes = 4 << 10;
constexpr size_t most_bytes = 4 << 20;

}  // namespace

StackIds::Hash StackIds::hash_of(unwind::Frames frames) {
  uint64_t a = frames.size();
  uint64_t b = 0;
  for (const uintptr_t frame : frames) {
    a = std::rotl((a ^ frame) * 0x9e37'79b9'7f4a'7c15ULL, 31);
    b = std::rotl((b + frame) * 0xc2b2'ae3d'27d4'eb4fULL, 27);
  }
  return {a, static_cast<uint32_t>(b ^ b >> 32)};
}

StackIds::Entry& StackIds::entry_for(Hash hash) const {
  auto* entries = static_cast<Entry*>(memory_.start());
  for (size_t i = hash.high;; ++i) {
    Entry& entry = entries[i & (capacity() - 1)];
    if (entry.id == 0 || (entry.high == hash.high && entry.low == hash.low)) return entry;
  }
}

bool StackIds::add(Hash hash, uint32_t id) {
  const bool has_room = count_ < capacity() / 4 * 3 || grow();
  if (!has_room) forget_all();
  if (capacity() != 0) {
    entry_for(hash) = {hash.high, hash.low, id};
    ++count_;
  }
  return has_room;
}

bool StackIds::grow() {
  const size_t wanted_bytes = capacity() == 0 ? first_bytes : memory_.size_bytes() * 4;
  const auto larger =
      wanted_bytes <= most_bytes ? unwind::CacheMemory::take(wanted_bytes, memory_) : unwind::CacheMemory{};
  if (larger.start() == nullptr) return false;
  const std::span<const Entry> entries(static_cast<Entry*>(memory_.start()), capacity());
  unwind::CacheMemory outgrown = memory_;
  memory_ = larger;
  for (const Entry& entry : entries) {
    if (entry.id != 0) entry_for({entry.high, entry.low}) = entry;
  }
  outgrown.release();
  return true;
}

void StackIds::forget_all() {
  if (count_ != 0) std::memset(memory_.start(), 0, memory_.size_bytes());
  count_ = 0;
}

void StackIds::release() {
  memory_.release();
  count_ = 0;
}

}  // namespace memlog
