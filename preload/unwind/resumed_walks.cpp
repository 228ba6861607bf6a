#include "unwind/resumed_walks.h"

#include "os/memory.h"

namespace memlog::unwind {
namespace {

constexpr uint32_t most_words_per_frame = 3;
constexpr uint32_t none = UINT32_MAX;

/// A walk that joins no earlier one goes on past the depth, so that the stack can shrink a little.
constexpr uint32_t most_steps(uint32_t depth) { return depth + depth / 2; }

const uintptr_t* word_at(uintptr_t slot) { return reinterpret_cast<const uintptr_t*>(slot); }

}  // namespace

size_t ResumedWalks::size_bytes(uint32_t depth) {
  return frame_room(depth) * (sizeof(Frame) + most_words_per_frame * sizeof(Word)) +
         most_steps(depth) * sizeof(Step);
}

bool ResumedWalks::open(uint32_t depth) {
  frames_ = depth != 0 ? static_cast<Frame*>(os::map_private(size_bytes(depth))) : nullptr;
  if (frames_ == nullptr) return false;
  steps_ = reinterpret_cast<Step*>(frames_ + frame_room(depth));
  words_ = reinterpret_cast<Word*>(steps_ + most_steps(depth));
  depth_ = depth;
  return true;
}

void ResumedWalks::close() {
  os::unmap_private(frames_, size_bytes(depth_));
  *this = {};
}

std::optional<uint32_t> ResumedWalks::walk(Caller caller, Walker& walker) {
  CheckedMemory& memory = walker.memory();
  memory.begin_walk(reinterpret_cast<uintptr_t>(caller.record));
  uintptr_t pc = caller.pc();
  uintptr_t sp = caller.sp();
  auto fp_slot = reinterpret_cast<uintptr_t>(caller.record);
  uint32_t joinable = count_;
  Step* step = steps_;
  bool is_cut = true;

  for (Step* const steps_end = steps_ + most_steps(depth_); step != steps_end;) {
    const auto step_count = static_cast<uint32_t>(step - steps_);
    while (joinable > 0 && frames_[joinable - 1].sp < sp) --joinable;
    if (joinable > 0 && frames_[joinable - 1].sp == sp && frames_[joinable - 1].pc == pc) {
      const uintptr_t old_fp = frames_[joinable - 1].fp;
      if (uintptr_t fp = 0; old_fp == 0 || (memory.read(fp_slot, fp) && fp == old_fp)) {
        const uint32_t changed = first_changed(joinable, step_count);
        if (changed == none) {
          append(joinable, step);
          return joinable;
        }
        joinable = changed;
      }
    }

    const FrameRule rule = walker.rule_for(pc);
    *step = {sp, pc, 0, 0, 0, 0};
    Step& now = *step++;
    if (rule.kind == FrameRule::outermost) {
      is_cut = false;
      break;
    }
    // A frame pointer of 0 is what this keeps for one that isn't needed.
    if (rule.kind == FrameRule::complex ||
        (rule.kind != FrameRule::from_sp && (!memory.read(fp_slot, now.fp) || now.fp == 0)))
      break;
    sp = (now.fp != 0 ? now.fp : sp) + static_cast<uintptr_t>(rule.cfa_offset);
    if (rule.kind == FrameRule::realigned) {
      const uintptr_t cfa_slot = sp;
      if (!memory.read(cfa_slot, sp)) break;
      now.cfa_slot = cfa_slot;
      now.fp_slot = fp_slot = now.fp;
    } else if (rule.fp_offset != 0) {
      now.fp_slot = fp_slot = sp + static_cast<uintptr_t>(rule.fp_offset);
    }
    const uintptr_t return_slot = sp + static_cast<uintptr_t>(rule.return_offset);
    if (!memory.read(return_slot, pc)) break;
    now.return_slot = return_slot;
    pc = arch::without_signature(pc);
    if (pc == 0) {
      is_cut = false;
      break;
    }
  }

  count_ = 0;
  if (is_cut && static_cast<uint32_t>(step - steps_) < depth_) return std::nullopt;
  is_cut_ = is_cut;
  append(0, step);
  return 0;
}

/// For a walk that has reached the last of the first `joined` frames. Returns `none` if it can go on as the
/// last one did, and otherwise how many outer frames it may still join.
inline uint32_t ResumedWalks::first_changed(uint32_t joined, uint32_t step_count) const {
  const uint32_t count = joined + step_count;
  if (count > frame_room(depth_) || (is_cut_ && count < depth_)) return 0;
  if (step_count >= depth_) return none;
  const Word* const last = count >= depth_ ? frames_[count - depth_].words_end : words_;
  const Word* word = frames_[joined - 1].words_end;
#pragma GCC unroll 4
  for (; word != last; --word) {
    if (*word[-1].slot == word[-1].value) [[likely]]
      continue;
    while (joined > 0 && frames_[joined - 1].words_end >= word) --joined;
    return joined;
  }
  return none;
}

/// Most code keeps data in the frame pointer, so a saved one counts only if a frame further out uses it.
inline void ResumedWalks::append(uint32_t kept, const Step* steps_end) {
  Frame* frame = frames_ + kept;
  Word* word = kept > 0 ? words_ + (frame[-1].words_end - words_) : words_;
  uintptr_t callers_fp = kept > 0 ? frame[-1].fp : 0;
  for (const Step* step = steps_end; step-- != steps_;) {
    // In reverse, as they are compared from the last: a word is read only once those that led to it match.
    if (step->fp_slot != 0 && callers_fp != 0) *word++ = {word_at(step->fp_slot), callers_fp};
    if (step->return_slot != 0) *word++ = {word_at(step->return_slot), *word_at(step->return_slot)};
    if (step->cfa_slot != 0) *word++ = {word_at(step->cfa_slot), *word_at(step->cfa_slot)};
    if (step->fp != 0 || step->fp_slot != 0) callers_fp = step->fp;
    *frame++ = {step->sp, step->pc, callers_fp, word};
  }
  count_ = static_cast<uint32_t>(frame - frames_);
}

}  // namespace memlog::unwind
