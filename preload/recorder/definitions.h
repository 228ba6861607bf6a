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

class Definitions {
 public:
  /// `storage` has room for storage_words(max_frames).
  Definitions(log::Writer& writer, uintptr_t* storage, uint32_t max_frames);
  static size_t storage_words(uint32_t max_frames) { return unwind::Walker::storage_words(max_frames); }

  /// An id that no short record can hold, if the stack has to be walked.
  [[nodiscard, gnu::always_inline]] uint32_t remembered_stack_of(unwind::Caller caller) const {
    return walks_.find(caller);
  }

  /// These may log a definition, so the record that uses the id must take its place in the order afterwards.
  uint32_t stack_of(unwind::Caller caller) {
    if (resumed_.is_open()) return resume_walk(caller);
    const uint32_t id = walks_.find(caller);
    return id != unwind::RememberedWalks::not_found ? id : learn_walk(caller);
  }
  uint32_t stack_of(const ucontext_t& interrupted) { return stack_of(walker_.walk(interrupted)); }
  uint32_t stack_of(unwind::Frames frames, const char* entry = nullptr);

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
  unwind::Walker walker_;
  Entry entries_[16];
  size_t entry_count_ = 0;
};

}  // namespace memlog
