#include "recorder/heap.h"

#include "recorder/parking.h"
#include "recorder/stack_check.h"

namespace memlog {
namespace {

[[gnu::always_inline]] inline void* write_allocation(void* block, size_t size_bytes, unwind::Caller caller) {
  const HeldStream stream;
  if (!stream) return block;
  stream->mark_if_due();
  const uint32_t stack = stream->definitions().native_stack_of(caller);
  if constexpr (checks_stacks) check_stack(stream->definitions(), stack & Definitions::id_mask, caller);
  const auto address = reinterpret_cast<uintptr_t>(block);
  if (stack <= Definitions::id_mask) {
    stream->allocation(address, size_bytes, stack, this_thread.scope);
  } else {
    stream->allocation(address, size_bytes, stream->definitions().with_scripts(stack, caller),
                       this_thread.scope);
    stream->expect_script_frames();
  }
  return block;
}

/// A thread parks only once its event is logged, and so never between the two of a realloc.
[[gnu::noinline]] void* record_any_allocation(void* block, size_t size_bytes, unwind::Caller caller) {
  write_allocation(block, size_bytes, caller);
  if (is_parking_open()) [[unlikely]]
    park_in_hook(block);
  return block;
}

}  // namespace

void* record_allocation(void* block, size_t size_bytes, unwind::Caller caller) {
  const bool is_recorded = HeldStream::if_ready([=](Stream & stream) __attribute__((always_inline)) {
    if (!stream.try_allocation(reinterpret_cast<uintptr_t>(block), size_bytes, caller, this_thread.scope))
      return false;
    if constexpr (checks_stacks)
      check_stack(stream.definitions(), stream.definitions().remembered_stack_of(caller), caller);
    return true;
  });
  if (is_recorded) [[likely]]
    return block;
  return record_any_allocation(block, size_bytes, caller);
}

void* record_if_sampled(void* block, size_t size_bytes, unwind::Caller caller) {
  if (!pick_sample(size_bytes)) return block;
  remember_sampled(reinterpret_cast<uintptr_t>(block));
  return record_allocation(block, size_bytes, caller);
}

void* record_any_free(void* block) {
  if (const HeldStream stream; stream) stream->free(reinterpret_cast<uintptr_t>(block));
  if (is_parking_open()) [[unlikely]]
    park_in_hook(block);
  return block;
}

void* record_free_if_sampled(void* block) {
  return forget_sampled(reinterpret_cast<uintptr_t>(block)) ? record_any_free(block) : block;
}

}  // namespace memlog
