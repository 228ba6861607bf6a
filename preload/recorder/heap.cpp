#include "recorder/heap.h"

#include "recorder/stack_check.h"

namespace memlog {

void record_allocation(const void* block, size_t size_bytes, unwind::Caller caller) {
  const HeldStream stream;
  if (!stream) [[unlikely]]
    return;
  const uint32_t stack = stream->definitions().stack_of(caller);
  if constexpr (checks_stacks) check_stack(stream->definitions(), stack, caller);
  stream->set_scope(this_thread.scope);
  stream->allocation(reinterpret_cast<uintptr_t>(block), size_bytes, stack);
}

void record_if_sampled(const void* block, size_t size_bytes, unwind::Caller caller) {
  if (!pick_sample(size_bytes)) return;
  remember_sampled(reinterpret_cast<uintptr_t>(block));
  record_allocation(block, size_bytes, caller);
}

void record_free(const void* block) {
  const HeldStream stream;
  if (stream) [[likely]]
    stream->free(reinterpret_cast<uintptr_t>(block));
}

void record_free_if_sampled(const void* block) {
  if (forget_sampled(reinterpret_cast<uintptr_t>(block))) record_free(block);
}

}  // namespace memlog
