// Walks a stack by its unwind information. It takes no lock and never faults, so it is safe anywhere.
#pragma once

#include <atomic>
#include <span>

#include "format/layout.h"
#include "unwind/caller.h"
#include "unwind/checked_memory.h"
#include "unwind/frame_rule.h"

namespace memlog::unwind {

/// Return addresses, innermost first. An interrupted instruction's address is given plus one. A stack whose
/// callers can't be found ends in format::cut_short_frame.
using Frames = std::span<const uintptr_t>;

/// If not, generated code is a stack's outermost frame. Set before the first walk.
inline constinit bool follows_generated_code = true;

/// Whether any walk has met code without unwind tables. It orders nothing.
inline constinit std::atomic<bool> has_left_tables;

/// Moves `registers` to the calling frame. False if there is none, or it can't be found.
bool apply_row(const CfiRow& row, arch::Registers& registers, CheckedMemory& memory);

/// Results are valid until the next walk.
class Walker {
 public:
  /// `storage` has room for storage_words(max_frames).
  Walker(uintptr_t* storage, uint32_t max_frames)
      : frames_(storage), slots_(storage + max_frames), max_frames_(max_frames) {}
  static constexpr size_t storage_words(uint32_t max_frames) {
    return size_t{max_frames} * (1 + max_slots_per_frame);
  }

  void begin_thread(uintptr_t stack_top) { memory_.begin_thread(stack_top); }

  Frames walk(Caller caller);
  Frames walk(const ucontext_t& interrupted);

  /// Has the walks that follow put each frame's stack pointer there, unless it is null.
  void note_stack_pointers(uintptr_t* stack_pointers) { stack_pointers_ = stack_pointers; }

  /// Whether the last walk from a Caller depended on nothing but that Caller and the words in slots_read().
  [[nodiscard]] bool is_repeatable() const { return is_repeatable_; }
  /// The addresses of those words, in the order in which they were read.
  [[nodiscard]] std::span<const uintptr_t> slots_read() const { return {slots_, slot_count_}; }

  /// Where the caller's own frame ends: the same at every call that it makes. 0 if unknown.
  uintptr_t frame_end(Caller caller);

  FrameRule rule_for(uintptr_t return_address) {
    const FrameRule rule = rule_cache.find(return_address);
    return rule.kind() != FrameRule::unknown ? rule : learn_rule(return_address);
  }
  /// Only a frame that returns into a module shows that the page that says so is part of its stack. A wrong
  /// rule may point past a stack's end, at memory that is gone by the next walk.
  bool is_in_module(uintptr_t return_address);
  void forget_code() { latest_module_ = 0; }
  CheckedMemory& memory() { return memory_; }

 private:
  static constexpr size_t max_slots_per_frame = 3;

  struct Place {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp_slot;  ///< Where the frame pointer's value is.
  };

  void push(uintptr_t frame, uintptr_t sp) {
    if (stack_pointers_ != nullptr) [[unlikely]]
      stack_pointers_[frame_count_] = sp;
    frames_[frame_count_++] = frame;
  }
  bool read(uintptr_t slot, uintptr_t& word) {
    if (!memory_.read(slot, word)) {
      is_repeatable_ = false;
      return false;
    }
    slots_[slot_count_++] = slot;
    return true;
  }

  bool walk_by_rules(uintptr_t pc, uintptr_t sp, uintptr_t fp_slot);
  void walk_with_registers(Caller caller);
  bool take_frame(bool& is_interrupted);
  bool step(arch::Registers& registers, bool& is_interrupted);
  bool step_out_of_trampoline(arch::Registers& registers);
  bool is_trampoline(uintptr_t pc);
  const CfiRow* row_for(uintptr_t pc);
  FrameRule learn_rule(uintptr_t return_address);

  /// From a frame that has been pushed, for which there is room after it, to the next one that has unwind
  /// tables. False if the stack ends first.
  bool cross_by_frame_pointers(Place& place, FrameRule::Kind kind, bool is_interrupted);
  bool is_own_record(const Place& place, uintptr_t fp, uintptr_t caller);
  bool recover_stack_pointer(Place& place, FrameRule rule);

  uintptr_t* frames_;
  uintptr_t* slots_;
  uintptr_t* stack_pointers_ = nullptr;
  uint32_t max_frames_;
  uint32_t frame_count_ = 0;
  uint32_t slot_count_ = 0;
  bool is_repeatable_ = false;
  uintptr_t latest_module_ = 0;  ///< The start of the module whose build is latest_build_.
  uint64_t latest_build_ = 0;
  CheckedMemory memory_;
  arch::Registers registers_{};
  CfiInterpreter interpreter_;
};

}  // namespace memlog::unwind
