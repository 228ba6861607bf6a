#include "recorder/script_path.h"

#include <algorithm>
#include <utility>

namespace memlog {

using python::Objects;

uint64_t ScriptPath::resumed_hash(const ScriptThread& thread, bool folds) {
  // Until a code object dies, its address is enough to know it by.
  const uint64_t deaths = thread.python.deaths->total();
  if (std::exchange(deaths_, deaths) != deaths) count_ = 0;
  if (std::exchange(is_folded_, folds) != folds) count_ = 0;

  const python::Layout& layout = thread.python.layout;
  python::FrameCursor cursor(layout, thread.objects(), thread.state);
  uint32_t inner_count = 0;
  uint32_t joined = 0;
  // A walk that joins nothing goes on past the depth, so that the stack can then shrink a little.
  for (uint32_t joinable = count_; !cursor.is_at_end() && inner_count < most_steps(depth_); cursor.next()) {
    const python::Frame frame = cursor.frame();
    const uint32_t place = place_of(frame.address);
    const uint32_t wanted = depth_ - std::min(inner_count, depth_ - 1);
    if (place <= joinable && kept_[place].frame.address == frame.address && (is_whole_ || place > wanted) &&
        place + inner_count <= 2 * depth_) {
      // Frames beyond the depth may be out of date. They only make the hash finer than it needs to be.
      const uint32_t changed = first_changed(layout.frame, place, place - std::min(place, wanted));
      if (changed == 0) {
        joined = place;
        break;
      }
      joinable = changed - 1;
    }
    inner_[inner_count++] = frame;
  }
  if (joined == 0) is_whole_ = cursor.is_at_end();
  count_ = joined;
  append(thread, inner_count, folds);
  is_deep_ = count_ > most_shallow_frames / 2;
  return kept_[count_].hash;
}

/// From `place` outward, short of `last`. 0 if none has changed. A frame is read only once its callee has
/// been seen to point to it.
uint32_t ScriptPath::first_changed(const python::Layout::Frame& fields, uint32_t place, uint32_t last) const {
  const uintptr_t code = fields.code;
  const uintptr_t instruction = fields.instruction;
  const uintptr_t previous = fields.previous;
  for (const Kept* kept = kept_ + place; kept != kept_ + last; --kept) {
    const python::Frame& frame = kept->frame;
    if (Objects::load<uintptr_t>(frame.address + instruction) != frame.instruction ||
        Objects::load<uintptr_t>(frame.address + code) != frame.code ||
        Objects::load<uintptr_t>(frame.address + previous) != kept[-1].frame.address) [[unlikely]]
      return static_cast<uint32_t>(kept - kept_);
  }
  return 0;
}

void ScriptPath::append(const ScriptThread& thread, uint32_t inner_count, bool folds) {
  while (inner_count > 0) {
    const python::Frame& frame = inner_[--inner_count];
    // By line, as stacks are: two calls on one line of a recursive function would make every hash new.
    const uint32_t is_entry = thread.python.layout.frame.is_entry;
    const uint64_t word = words_.word_for(thread, frame) +
                          (is_entry != 0 ? Objects::load<uint8_t>(frame.address + is_entry) : 0);
    const uint64_t exact = mixed(~kept_[count_].hash, word);
    Kept& kept = kept_[++count_];
    kept = {frame, word, folds ? folds_.find(exact) : exact};
    place_of(frame.address) = static_cast<uint16_t>(count_);
    if (kept.hash == 0 && folds) folds_.add(exact, kept.hash = folded_hash());
  }
}

/// Covers the order of each word's innermost place, and which words repeat. Two that share an entry of met_
/// only make stacks differ that would have folded alike.
uint64_t ScriptPath::folded_hash() {
  const uint64_t turn = turn_ += 2;
  uint64_t hash = 0;
  uint64_t repeats = 0;
  for (uint32_t place = count_; place > 0; --place) {
    const uint64_t key = kept_[place].word * 0x9e37'79b9'7f4a'7c15ULL;
    Met& met = met_[key >> 56];
    if (met.turn < turn || met.key != key) {
      met = {key, turn};
      hash = mixed(hash, key);
    } else if (met.turn == turn) {
      ++met.turn;
      repeats += key;
    }
  }
  return mixed(hash, ~repeats) | 1;
}

}  // namespace memlog
