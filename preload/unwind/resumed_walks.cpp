#include "unwind/resumed_walks.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "os/memory.h"

namespace memlog::unwind {
namespace {

constexpr uint32_t most_words_per_frame = 3;
constexpr size_t page_pair_count = 1 << 16;
constexpr size_t vouched_count = page_pair_count + (1 << 12);

/// A walk that joins no earlier one goes on past the depth, so that the stack can shrink a little.
constexpr uint32_t most_steps(uint32_t depth) { return depth + depth / 2; }

uintptr_t offset_by(uintptr_t address, int64_t offset) { return address + static_cast<uintptr_t>(offset); }
const uintptr_t* word_at(uintptr_t address, int64_t offset) {
  return reinterpret_cast<const uintptr_t*>(offset_by(address, offset));
}

/// Searches back from before `end`, until a word differs. One must.
template <class Word>
[[gnu::always_inline]] inline Word* first_difference(Word* end) {
  constexpr int at_once = 16;
  for (;; end -= at_once) {
#pragma GCC unroll 16
    for (int i = 1; i <= at_once; ++i) {
      if (*end[-i].slot != end[-i].value) [[unlikely]]
        return end - i;
    }
  }
}

constexpr uintptr_t zero = 0;

/// Set in the stack pointer of a frame that vouch_for() has passed. That holds only for its own return
/// address, so no walk joins it and it is never corrected in place.
constexpr uintptr_t vouched_bit = 1;

}  // namespace

size_t ResumedWalks::size_bytes(uint32_t depth) {
  return (frame_room(depth) + 1) * (sizeof(Frame) + most_words_per_frame * sizeof(Word)) +
         near_rule_count * sizeof(NearRule) + most_steps(depth) * sizeof(Step);
}

bool ResumedWalks::open(uint32_t depth) {
  frames_ = depth != 0 ? static_cast<Frame*>(os::map_private(size_bytes(depth))) : nullptr;
  if (frames_ == nullptr) return false;
  near_rules_ = reinterpret_cast<NearRule*>(frames_ + frame_room(depth) + 1);
  steps_ = reinterpret_cast<Step*>(near_rules_ + near_rule_count);
  steps_limit_ = steps_ + most_steps(depth);
  auto* const words = reinterpret_cast<Word*>(steps_limit_);
  words[0] = {&zero, 1};
  frames_[0] = {UINTPTR_MAX, 0, 0, {}, words + 1};
  depth_ = depth;
  return true;
}

void ResumedWalks::close() {
  os::unmap_private(frames_, size_bytes(depth_));
  os::unmap_private(vouched_, vouched_count * sizeof(uint32_t));
  *this = {};
}

void ResumedWalks::forget() {
  count_ = 0;
  if (is_open()) std::fill_n(near_rules_, near_rule_count, NearRule{});
}

[[gnu::always_inline]] inline FrameRule ResumedWalks::rule_for(uintptr_t pc, Walker& walker) {
  NearRule& near = near_rules_[pc % near_rule_count];
  if (near.pc == pc) [[likely]]
    return near.rule;
  const FrameRule rule = walker.rule_for(pc);
  // A module may yet be loaded where generated code is, and code without tables is yet to be judged.
  if (rule.kind() <= FrameRule::complex) near = {pc, rule};
  return rule;
}

/// Whether the page of the step's return address is part of its stack, so that later walks may read it too.
/// The kernel isn't asked about two pages that have been one stack, if the step's rule has proved right too:
/// a shorter stack may have taken that one's place.
[[gnu::noinline]] bool ResumedWalks::vouch_for(uintptr_t return_slot, const Step& step, Walker& walker) {
  if (vouched_ == nullptr)
    vouched_ = static_cast<uint32_t*>(os::map_private(vouched_count * sizeof(uint32_t)));
  if (vouched_ == nullptr) return false;
  const auto hash_of = [](uintptr_t first, uintptr_t second) {
    return (first * 0x9e37'79b9'7f4a'7c15ULL ^ second) * 0xc2b2'ae3d'27d4'eb4fULL;
  };
  const auto mark_of = [](uint64_t hash) { return static_cast<uint32_t>(hash >> 16) | 1; };
  const uint64_t pages = hash_of(CheckedMemory::page_of(return_slot), CheckedMemory::page_of(step.sp));
  const uint64_t rule = hash_of(step.pc, std::bit_cast<uint64_t>(step.rule));
  uint32_t& known_pages = vouched_[pages >> 48];
  uint32_t& known_rule = vouched_[page_pair_count + (rule >> 52)];
  if (known_pages == mark_of(pages) && known_rule == mark_of(rule)) {
    walker.memory().trust(return_slot);
    return true;
  }
  uintptr_t pc = 0;
  if (!walker.memory().read(return_slot, pc) || !walker.is_in_module(arch::without_signature(pc)))
    return false;
  known_pages = mark_of(pages);
  known_rule = mark_of(rule);
  return true;
}

/// Compares the words that led on from `joined`, down to one that can't match, `stop`. Returns null if the
/// walk goes on as the last one did, and otherwise the innermost frame that it may still join. A frame that
/// now makes another call and is laid out as before, as is usual in one function, is corrected in place:
/// `last_kept` then moves outward of it.
[[gnu::always_inline]] inline ResumedWalks::Frame* ResumedWalks::first_changed(Frame* joined,
                                                                               const Word* stop,
                                                                               Walker& walker,
                                                                               Frame*& last_kept) {
  for (Word* word = joined->words_end; (word = first_difference(word)) != stop;) {
    while (joined->words_end > word) --joined;
    // That is the caller of the frame that read the word. Only a return address equals its own.
    const uintptr_t pc = arch::without_signature(*word->slot);
    if (arch::without_signature(word->value) != joined->pc || pc == 0 || (joined->sp & vouched_bit) != 0 ||
        rule_for(pc, walker) != joined->rule)
      return joined;
    word->value = *word->slot;
    joined->pc = pc;
    last_kept = joined - 1;
  }
  return nullptr;
}

/// The same for a stack of `count` frames, of which only the innermost `depth_` matter.
[[gnu::noinline]] ResumedWalks::Frame* ResumedWalks::first_changed_in_depth(Frame* joined, size_t count,
                                                                            Walker& walker,
                                                                            Frame*& last_kept) {
  if (count < depth_ || count > frame_room(depth_)) return frames_;
  Word* const stop = std::min(frames_ + (count - depth_ + 1), joined)->words_end - 1;
  const Word beyond = std::exchange(*stop, frames_->words_end[-1]);
  Frame* const changed = first_changed(joined, stop, walker, last_kept);
  *stop = beyond;
  return changed;
}

/// Most code keeps data in the frame pointer, so a saved one counts only if a frame further out uses it.
[[gnu::always_inline]] inline void ResumedWalks::append(Frame* last, const Step* steps_end) {
  Word* word = last->words_end;
  uintptr_t fp = last->fp;
  for (const Step* step = steps_end; step-- != steps_;) {
    // In reverse, as they are compared from the last: a word is read only once those that led to it match.
    const FrameRule rule = step->rule;
    if (rule.kind() != FrameRule::outermost) [[likely]] {
      const bool is_realigned = rule.kind() == FrameRule::realigned;
      if (fp != 0 && (rule.fp_offset() != 0 || is_realigned)) {
        *word++ = {is_realigned ? word_at(step->fp, 0) : word_at(step->cfa, rule.fp_offset()), fp};
        fp = 0;
      }
      const uintptr_t* return_slot = word_at(step->cfa, rule.return_offset());
      *word++ = {return_slot, *return_slot};
      if (is_realigned) [[unlikely]]
        *word++ = {word_at(step->fp, rule.cfa_offset()), step->cfa};
      fp |= step->fp;
    }
    *++last = {step->sp, step->pc, fp, rule, word};
  }
  count_ = static_cast<uint32_t>(last - frames_);
}

uint32_t ResumedWalks::walk(Caller caller, Walker& walker) {
  CheckedMemory& memory = walker.memory();
  memory.begin_walk(reinterpret_cast<uintptr_t>(caller.record));
  uintptr_t pc = caller.pc();
  uintptr_t sp = caller.sp();
  auto fp_slot = reinterpret_cast<uintptr_t>(caller.record);
  Frame* joinable = frames_ + count_;
  size_t step_count = 0;
  for (Step* step = steps_;; ++step_count) {
    while (joinable->sp < sp) --joinable;
    const FrameRule rule = rule_for(pc, walker);
    if (uintptr_t fp = 0; joinable->sp == sp && joinable->rule == rule &&
                          (joinable->fp == 0 || (memory.read(fp_slot, fp) && fp == joinable->fp))) {
      Frame* last_kept = std::exchange(joinable->pc, pc) == pc ? joinable : joinable - 1;
      const size_t count = static_cast<size_t>(joinable - frames_) + step_count;
      Frame* const changed = count < whole_frames_
                                 ? first_changed(joinable, frames_->words_end - 1, walker, last_kept)
                                 : first_changed_in_depth(joinable, count, walker, last_kept);
      if (changed == nullptr) {
        append(joinable, step);
        return static_cast<uint32_t>(last_kept - frames_);
      }
      joinable = changed;
    }

    Step& now = *step++;
    now.sp = sp;
    now.pc = pc;
    now.fp = 0;
    now.rule = rule;
    if (rule.kind() == FrameRule::from_sp) {
      sp = offset_by(sp, rule.cfa_offset());
    } else {
      if (rule.kind() == FrameRule::outermost) return start_afresh(step, false);
      // A frame pointer of 0 is what this keeps for one that isn't needed.
      uintptr_t fp = 0;
      if (rule.kind() >= FrameRule::complex || !memory.read(fp_slot, fp) || fp == 0)
        return start_afresh(step, true);
      now.fp = fp;
      sp = offset_by(fp, rule.cfa_offset());
      if (rule.kind() == FrameRule::realigned) {
        if (!memory.read(sp, sp)) return start_afresh(step, true);
        fp_slot = fp;
      }
    }
    if (rule.fp_offset() != 0) fp_slot = offset_by(sp, rule.fp_offset());
    now.cfa = sp;
    const uintptr_t return_slot = offset_by(sp, rule.return_offset());
    if (!memory.knows(return_slot)) [[unlikely]] {
      if (!vouch_for(return_slot, now, walker)) return start_afresh(step, true);
      now.sp |= vouched_bit;
    }
    if (step == steps_limit_ || !memory.read(return_slot, pc)) return start_afresh(step, true);
    pc = arch::without_signature(pc);
    if (pc == 0) [[unlikely]]
      return start_afresh(step, false);
  }
}

/// `is_cut` says that the last step could not be finished.
[[gnu::noinline]] uint32_t ResumedWalks::start_afresh(Step* steps_end, bool is_cut) {
  count_ = 0;
  whole_frames_ = is_cut ? 0 : depth_;
  if (is_cut) steps_end[-1].rule = FrameRule(FrameRule::outermost);
  if (!is_cut || steps_end - steps_ >= depth_) append(frames_, steps_end);
  return 0;
}

}  // namespace memlog::unwind
