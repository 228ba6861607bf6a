#include "unwind/remembered_walks.h"

#include <algorithm>

namespace memlog::unwind {
namespace {

constexpr size_t first_bytes = 16 << 10;
constexpr size_t most_bytes = 8 << 20;

uint64_t slot_number(Caller caller, uintptr_t slot) {
  return (slot - reinterpret_cast<uintptr_t>(caller.record)) / sizeof(uintptr_t);
}

}  // namespace

bool RememberedWalks::can_hold(Caller caller, std::span<const uintptr_t> slots) {
  if (reinterpret_cast<uintptr_t>(caller.record) >> value_bits != 0) return false;
  for (const uintptr_t slot : slots) {
    const uint64_t number = slot_number(caller, slot);
    if (number == end_slot || number >> slot_bits != 0) return false;
    if (arch::without_signature(caller.record[number]) >> value_bits != 0) return false;
  }
  return true;
}

void RememberedWalks::remember(Caller caller, std::span<const uintptr_t> slots, uint32_t id) {
  if (!can_hold(caller, slots)) return;
  const auto is_full = [&] {
    return runs_left_ == 0 || key_words + slots.size() >= word_capacity_ - word_count_;
  };
  if (is_full()) make_room();
  if (is_full()) return;

  // Follow the trie as find() did, dropping the slots that it already has.
  Key key = root_key(caller);
  while (const Word* run = entry_for(key)) {
    const Word* first = run + key_words;
    size_t passed = 0;
    while (first[passed].matches(caller.record)) ++passed;
    if (passed >= slots.size() || first[passed].slot() != slot_number(caller, slots[passed])) return;
    slots = slots.subspan(passed + 1);
    key = branch_key(run, first[passed], caller.record);
  }

  entry_for(key) = words_ + word_count_;
  --runs_left_;
  words_[word_count_++] = {key.place};
  words_[word_count_++] = {key.value};
  for (const uintptr_t slot : slots) {
    const uint64_t number = slot_number(caller, slot);
    words_[word_count_++] = {arch::without_signature(caller.record[number]) << slot_bits | number};
  }
  const uint64_t never_equal = ~caller.pc() & ~uint64_t{UINT32_MAX};
  words_[word_count_++] = {(never_equal | id) << slot_bits | end_slot};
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
  // An eighth for the entries, and the rest for the words.
  const size_t entry_count = wanted_bytes / 8 / sizeof(void*);
  entries_ = static_cast<const Word**>(memory_.start());
  entry_mask_ = entry_count - 1;
  words_ = reinterpret_cast<Word*>(entries_ + entry_count);
  word_capacity_ = static_cast<uint32_t>(wanted_bytes / 8 * 7 / sizeof(Word));
  runs_left_ = static_cast<uint32_t>(entry_count / 2);
  word_count_ = 0;
}

void RememberedWalks::forget_all() {
  if (word_count_ == 0) return;
  std::fill_n(entries_, entry_mask_ + 1, nullptr);
  runs_left_ = static_cast<uint32_t>((entry_mask_ + 1) / 2);
  word_count_ = 0;
}

void RememberedWalks::release() {
  memory_.release();
  *this = {};
}

}  // namespace memlog::unwind
