// Where every stack is new, as in a function that calls itself twice, each still differs from the last in
// only a few inner frames. So walk until a frame is where it was with the same return address, and then only
// compare the words that led on from it. Those loads are independent, and a real walk would make them too.
#pragma once

#include <cstdint>

#include "unwind/caller.h"
#include "unwind/walker.h"

namespace memlog::unwind {

class ResumedWalks {
 public:
  /// The most frames that it holds. Those beyond the innermost `depth` may be out of date: they are there so
  /// that a deep stack needn't be walked afresh each time that it moves.
  static constexpr uint32_t frame_room(uint32_t depth) { return 3 * depth; }

  /// False if there is no memory.
  bool open(uint32_t depth);
  void close();
  [[nodiscard]] bool is_open() const { return frames_ != nullptr; }
  void forget();

  /// Returns how many outer frames are as they were. A stack that needs Walker::walk leaves a size of 0.
  uint32_t walk(Caller caller, Walker& walker);

  [[nodiscard]] uint32_t size() const { return count_; }
  /// Return addresses, from the outermost.
  uintptr_t operator[](uint32_t place) const { return frames_[place + 1].pc; }

 private:
  struct Word {
    const uintptr_t* slot;
    uintptr_t value;
  };

  /// The walk from a frame outward depends on nothing but this, and on its words and those before them.
  struct Frame {
    uintptr_t sp;
    uintptr_t pc;
    uintptr_t fp;  ///< 0 if the walk doesn't need it.
    FrameRule rule;
    Word* words_end;
  };

  /// A frame of the present walk.
  struct Step {
    uintptr_t sp;
    uintptr_t pc;
    uintptr_t fp;  ///< 0 if its rule doesn't use it.
    uintptr_t cfa;
    FrameRule rule;
  };

  /// The process's rules are spread over so many pages that a walk would wait for each.
  struct NearRule {
    uintptr_t pc;
    FrameRule rule;
  };
  static constexpr size_t near_rule_count = 512;

  static size_t size_bytes(uint32_t depth);
  bool vouch_for(uintptr_t return_slot, const Step& step, Walker& walker);
  FrameRule rule_for(uintptr_t pc, Walker& walker);
  Frame* first_changed(Frame* joined, const Word* stop, Walker& walker, Frame*& last_kept);
  Frame* first_changed_in_depth(Frame* joined, size_t count, Walker& walker, Frame*& last_kept);
  void append(Frame* last, const Step* steps_end);
  uint32_t start_afresh(Step* steps_end, bool is_cut);

  /// The first stands for all that lies beyond the outermost frame, and stops each search.
  Frame* frames_ = nullptr;
  NearRule* near_rules_ = nullptr;
  /// Pairs of pages that have been seen to be parts of one coroutine's stack, and then the rules that have
  /// led from one to another, by their hashes.
  uint32_t* vouched_ = nullptr;
  Step* steps_ = nullptr;
  Step* steps_limit_ = nullptr;
  uint32_t count_ = 0;
  uint32_t depth_ = 0;
  /// A stack of fewer frames is here whole. 0 if the outermost frame has callers that aren't here.
  uint32_t whole_frames_ = 0;
};

}  // namespace memlog::unwind
