#include "recorder/call_path.h"

namespace memlog {
namespace {

static_assert(unwind::ResumedWalks::frame_room(format::max_stack_frames) <= format::max_path_frames);

uint32_t place_count(uint32_t depth) { return unwind::ResumedWalks::frame_room(depth) + 1; }
uint32_t bit_words(uint32_t depth) { return place_count(depth) / 64 + 1; }
uint32_t entry_count(uint32_t depth) { return std::bit_ceil(2 * place_count(depth)); }

}  // namespace

size_t CallPath::storage_words(uint32_t depth) {
  return (place_count(depth) * sizeof(Frame) + entry_count(depth) * sizeof(uint16_t)) / sizeof(uintptr_t) +
         bit_words(depth);
}

CallPath::CallPath(uintptr_t* storage, uint32_t depth)
    : frames_(reinterpret_cast<Frame*>(storage)),
      is_innermost_(reinterpret_cast<uint64_t*>(frames_ + place_count(depth))),
      innermost_places_(reinterpret_cast<uint16_t*>(is_innermost_ + bit_words(depth))),
      entry_mask_(entry_count(depth) - 1),
      depth_(depth) {}

template <class Visit>
void CallPath::for_each_shown(uint32_t cut, Visit visit) const {
  uint64_t wanted = ~(2 * bit_of(cut) - 1);
  for (uint32_t word = cut / 64; word <= size_ / 64; ++word, wanted = UINT64_MAX) {
    if (word == size_ / 64) wanted &= 2 * bit_of(size_) - 1;
    const Frame* const frames = frames_ + size_t{word} * 64;
    for (uint64_t bits = is_innermost_[word] & wanted; bits != 0; bits &= bits - 1)
      visit(frames[std::countr_zero(bits)]);
  }
}

StackHash CallPath::folded_hash(const char* entry, bool& is_folded) const {
  StackHash hash(entry);
  const uintptr_t mark = size_ < depth_ ? StackHash::repeats : 0;
  uint32_t shown_count = 0;
  for_each_shown(cut_count(), [&](const Frame& frame) {
    hash.add(frame.pc | (frame.earlier_place != 0 ? mark : 0));
    ++shown_count;
  });
  is_folded = shown_count != size_ - cut_count();
  if (is_folded && mark == 0) hash.add(StackHash::repeats);
  return hash;
}

uint64_t CallPath::uncut_fold() const {
  StackHash hash(nullptr);
  for_each_shown(0, [&](const Frame& frame) {
    hash.add(frame.pc | (frame.earlier_place != 0 ? StackHash::repeats : 0));
  });
  return hash.high;
}

void CallPath::assign(unwind::Frames frames) {
  const auto count = static_cast<uint32_t>(frames.size());
  // A stack that was cut may start anywhere in the path. Any place where it fits will do.
  const uint32_t last_start =
      count < depth_ ? 0 : std::min(size_, unwind::ResumedWalks::frame_room(depth_) - count);
  uint32_t best_start = 0;
  uint32_t best_same = 0;
  for (uint32_t start = 0, effort = 0; start <= last_start && effort < 4 * depth_; ++start) {
    uint32_t same = 0;
    while (start + same < size_ && same < count && (*this)[start + same] == frames[count - 1 - same]) ++same;
    effort += same;
    if (same <= best_same) continue;
    best_start = start;
    best_same = same;
  }
  keep(best_start + best_same);
  for (uint32_t done = best_same; done < count; ++done) push(frames[count - 1 - done]);
}

}  // namespace memlog
