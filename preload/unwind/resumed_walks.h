// Where every stack is new, as in a function that calls itself twice, each still differs from the last in
// only a few inner frames. So walk until a frame is where it was with the same return address, and then only
// compare the words that led on from it. Those loads are independent, and a real walk would make them too.
#pragma once

#include <cstdint>
#include <optional>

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
  void forget() { count_ = 0; }

  /// Returns how many outer frames are as they were, or nothing for a stack that needs Walker::walk.
  std::optional<uint32_t> walk(Caller caller, Walker& walker);

  [[nodiscard]] uint32_t size() const { return count_; }
  /// Return addresses, from the outermost.
  uintptr_t operator[](uint32_t place) const { return frames_[place].pc; }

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
    const Word* words_end;
  };

  /// A frame of the present walk, and what was read to find its caller.
  struct Step {
    uintptr_t sp;
    uintptr_t pc;
    uintptr_t fp;       ///< 0 if its rule doesn't use it.
    uintptr_t fp_slot;  ///< 0 unless it has saved its caller's frame pointer.
    uintptr_t cfa_slot;
    uintptr_t return_slot;
  };

  static size_t size_bytes(uint32_t depth);
  uint32_t first_changed(uint32_t joined, uint32_t step_count) const;
  void append(uint32_t kept, const Step* steps_end);

  Frame* frames_ = nullptr;
  Word* words_ = nullptr;
  Step* steps_ = nullptr;
  uint32_t count_ = 0;
  uint32_t depth_ = 0;
  bool is_cut_ = false;  ///< The first frame has callers that aren't here.
};

}  // namespace memlog::unwind
