// Gives stacks and names their ids within a stream, logging each, and the modules that it needs, once.
#pragma once

#include "log/writer.h"
#include "os/loaded_modules.h"
#include "recorder/names.h"
#include "recorder/stack_ids.h"
#include "unwind/remembered_walks.h"

namespace memlog {

class Definitions {
 public:
  /// `storage` has room for storage_words(max_frames).
  Definitions(log::Writer& writer, uintptr_t* storage, uint32_t max_frames);
  static size_t storage_words(uint32_t max_frames);

  /// An id that no short record can hold, if the stack has to be walked.
  [[nodiscard, gnu::always_inline]] uint32_t remembered_stack_of(unwind::Caller caller) const {
    return walks_.find(caller);
  }

  uint32_t stack_of(unwind::Caller caller) {
    const uint32_t id = walks_.find(caller);
    return id != unwind::RememberedWalks::not_found ? id : learn_stack(caller);
  }
  uint32_t stack_of(const ucontext_t& interrupted) { return stack_of(walker_.walk(interrupted)); }
  uint32_t stack_of(unwind::Frames frames);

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
  [[nodiscard]] const StackIds& stack_ids() const { return stack_ids_; }

 private:
  uint32_t learn_stack(unwind::Caller caller);
  void write_stack(uint32_t id, unwind::Frames frames);
  format::Stack encoded(uint32_t id, unwind::Frames frames, size_t shared_count);
  void announce_module_at(uintptr_t pc);
  uint32_t define_name(const Name* name);
  bool make_room_for_name(uint32_t index);

  static constexpr size_t max_announced = 64;

  unwind::RememberedWalks walks_;
  log::Writer& writer_;
  uint32_t* name_ids_ = nullptr;  ///< By Name::index.
  size_t name_capacity_ = 0;
  uint32_t name_count_ = 0;
  uint32_t stack_count_ = 0;
  StackIds stack_ids_;

  uintptr_t* previous_frames_;  ///< Of the last Stack record, outermost first.
  size_t previous_count_ = 0;
  uint32_t previous_chunk_ = 0;
  uint8_t* encoded_frames_;

  os::AddressRange announced_[max_announced];
  size_t announced_count_ = 0;
  unwind::Walker walker_;
  os::Path module_path_;
};

}  // namespace memlog
