// Gives a stream the ids of stacks and names, and logs those that are new.
#pragma once

#include "log/writer.h"
#include "recorder/known_folds.h"
#include "recorder/names.h"
#include "recorder/stack_ids.h"
#include "recorder/stack_records.h"
#include "recorder/walk_choice.h"
#include "unwind/remembered_walks.h"
#include "unwind/resumed_walks.h"

namespace memlog {

class ScriptStacks;

class Definitions {
 public:
  /// `storage` has room for storage_words(max_frames).
  Definitions(log::Writer& writer, uintptr_t* storage, uint32_t max_frames);
  static size_t storage_words(uint32_t max_frames) { return unwind::Walker::storage_words(max_frames); }

  /// An id that no short record can hold, if the stack has to be walked, or may have Python frames.
  [[nodiscard, gnu::always_inline]] uint32_t remembered_stack_of(unwind::Caller caller) const {
    return walks_.find(caller);
  }

  /// These may log a definition, so the record that uses the id must take its place in the order afterwards.
  uint32_t stack_of(unwind::Caller caller) {
    const uint32_t id = native_stack_of(caller);
    return id <= id_mask ? id : with_scripts(id, caller);
  }
  uint32_t stack_of(const ucontext_t& interrupted);
  uint32_t stack_of(unwind::Frames frames) { return id_of(frames, nullptr) & id_mask; }

  // A native stack that may have Python frames has one of these flags on its id, in every cache. So other
  // stacks pay nothing for them.
  static constexpr uint32_t id_mask = (1 << 23) - 1;
  static constexpr uint32_t in_interpreter = 1 << 23;
  static constexpr uint32_t unfinished = 1 << 24;  ///< It is cut, perhaps before the interpreter.
  static_assert(StackIds::most_ids <= id_mask);

  /// Without Python's frames, and with those flags.
  uint32_t native_stack_of(unwind::Caller caller) {
    if (resumed_.is_open()) return resume_walk(caller);
    const uint32_t id = walks_.find(caller);
    return id != unwind::RememberedWalks::not_found ? id : learn_walk(caller);
  }
  /// For an id with a flag.
  uint32_t with_scripts(uint32_t native_id, unwind::Caller caller);

  /// 0 for null.
  uint32_t name_of(const Name* name) {
    const bool is_known = name != nullptr && name->index < name_capacity_ && name_ids_[name->index] != 0;
    return is_known ? name_ids_[name->index] : define_name(name);
  }

  /// Drops everything that is keyed by a code address.
  void forget_code();
  /// Gives back what the caches have taken from the budget that all threads share.
  void release_caches();

  unwind::Walker& walker() { return walker_; }
  [[nodiscard]] StackIds::Set stack_set() const { return set_; }

 private:
  /// Most threads of a crowd never meet a stack first, and so needn't have this.
  struct Author {
    CallPath path;
    StackRecords records;
  };

  bool become_author();
  uint32_t id_of(unwind::Frames frames, const char* entry);
  template <class Start>
  uint32_t add_script_frames(uint32_t native_id, const Start& start, const char* entry);
  [[nodiscard]] uint32_t script_flags() const;
  uint32_t learn_walk(unwind::Caller caller);
  uint32_t resume_walk(unwind::Caller caller);
  uint64_t ending_of_resumed(const char* entry);
  uint32_t stack_of_resumed(const char* entry);
  void follow_resumed(uint32_t count);
  void stop_resuming();
  [[nodiscard]] uint32_t known_stack(StackHash hash) const;
  uint32_t stack_of_path(const char* entry);
  uint32_t define_stack(StackHash hash, bool is_folded, const char* entry);
  void join_latest_set();
  uint32_t name_of_entry(const char* entry);
  uint32_t define_name(const Name* name);
  bool make_room_for_name(uint32_t index);

  struct Entry {
    const char* name = nullptr;
    uint32_t id = 0;
  };

  unwind::RememberedWalks walks_;
  log::Writer& writer_;
  uint32_t* name_ids_ = nullptr;  ///< By Name::index.
  size_t name_capacity_ = 0;
  uint32_t name_count_ = 0;
  StackIds::Set set_{};
  uint32_t depth_;
  uint64_t counted_allocations_ = 0;

  WalkChoice choice_;
  unwind::ResumedWalks resumed_;
  KnownFolds folds_;
  uint32_t resumed_in_path_ = 0;  ///< How many outer frames the path has of the last resumed walk.
  Author* author_ = nullptr;
  ScriptStacks* scripts_ = nullptr;
  unwind::Walker walker_;
  Entry entries_[16];
  size_t entry_count_ = 0;
};

}  // namespace memlog
