#include "unwind/remembered_walks.h"

#include <bit>
#include <cstring>

namespace memlog::unwind {
namespace {

constexpr size_t first_bytes = 16 << 10;
constexpr size_t most_bytes = 8 << 20;

uint64_t slot_number(Caller caller, uintptr_t slot) {
  return (slot - reinterpret_cast<uintptr_t>(caller.record)) / sizeof(uintptr_t);
}

}  // namespace

bool RememberedWalks::can_hold(Caller caller, std::span<const uintptr_t> slots) {
  if (reinterpret_cast<uintptr_t>(caller.record) > value_mask || caller.pc() > value_mask) return false;
  for (const uintptr_t slot : slots) {
    const uint64_t number = slot_number(caller, slot);
    if (number == end_slot || number >> (64 - value_bits) != 0) return false;
    if (arch::without_signature(caller.record[number]) > value_mask) return false;
  }
  return true;
}

void RememberedWalks::remember(Caller caller, std::span<const uintptr_t> slots, uint32_t id) {
  if (!can_hold(caller, slots)) return;
  const auto is_full = [&] { return edges_left_ == 0 || slots.size() >= word_capacity_ - word_count_; };
  if (is_full()) make_room();
  if (is_full()) return;

  // Follow the trie as find() did, dropping the slots that it already has.
  Key key = root_key(caller);
  while (const uint32_t run = run_for(key)) {
    const Word* differing = first_difference(words_ + run, caller.record);
    const auto passed = static_cast<size_t>(differing - (words_ + run));
    if (passed >= slots.size() || differing->slot() != slot_number(caller, slots[passed])) return;
    slots = slots.subspan(passed + 1);
    key = branch_key(differing, caller.record);
  }

  edge_for(key) = {key.high, key.low, word_count_};
  --edges_left_;
  for (const uintptr_t slot : slots) {
    const uint64_t number = slot_number(caller, slot);
    words_[word_count_++] = {number << value_bits | (caller.record[number] & value_mask)};
  }
  const uint64_t never_equal = ~caller.record[end_slot] & value_mask & ~uint64_t{UINT32_MAX};
  words_[word_count_++] = {end_slot << value_bits | never_equal | id};
}

/// Starts afresh, larger if it may. The walks that matter are soon learned again.
void RememberedWalks::make_room() {
  const size_t now_bytes = memory_.size_bytes();
  const size_t wanted_bytes = now_bytes == 0 ? first_bytes : now_bytes * (now_bytes < most_bytes / 8 ? 4 : 2);
  const CacheMemory larger =
      wanted_bytes <= most_bytes ? CacheMemory::take(wanted_bytes, memory_) : CacheMemory{};
  if (larger.start() == nullptr) return forget_all();
  memory_.release();
  memory_ = larger;
  // A quarter for the edges, and the rest for the words.
  const size_t edge_count = wanted_bytes / 4 / sizeof(Edge);
  edges_ = static_cast<Edge*>(memory_.start());
  edge_mask_ = static_cast<uint32_t>(edge_count - 1);
  edge_shift_ = static_cast<uint32_t>(std::countl_zero(edge_count - 1));
  words_ = reinterpret_cast<Word*>(edges_ + edge_count);
  word_capacity_ = static_cast<uint32_t>(wanted_bytes / 4 * 3 / sizeof(Word));
  edges_left_ = edge_mask_ / 2;
  word_count_ = 1;
}

void RememberedWalks::forget_all() {
  if (words_ == nullptr) return;
  std::memset(edges_, 0, (size_t{edge_mask_} + 1) * sizeof(Edge));
  edges_left_ = edge_mask_ / 2;
  word_count_ = 1;
}

void RememberedWalks::release() {
  memory_.release();
  *this = {};
}

}  // namespace memlog::unwind
