#include "recorder/heap.h"

#include "recorder/stack_check.h"

namespace memlog {

namespace {

[[gnu::noinline]] void record_any_allocation(uintptr_t address, size_t size_bytes, unwind::Caller caller) {
  const HeldStream stream;
  if (!stream) return;
  const uint32_t stack = stream->definitions().stack_of(caller);
  if constexpr (checks_stacks) check_stack(stream->definitions(), stack, caller);
  stream->allocation(address, size_bytes, stack, this_thread.scope);
}

[[gnu::noinline]] void record_any_free(uintptr_t address) {
  if (const HeldStream stream; stream) stream->free(address);
}

}  // namespace

void record_allocation(const void* block, size_t size_bytes, unwind::Caller caller) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  if (const HeldStream stream(HeldStream::IfReady{}); stream && stream->is_same_tick()) [[likely]] {
    const uint32_t stack = stream->definitions().remembered_stack_of(caller);
    if (stream->try_allocation(address, size_bytes, stack, this_thread.scope)) [[likely]] {
      if constexpr (checks_stacks) check_stack(stream->definitions(), stack, caller);
      return;
    }
  }
  record_any_allocation(address, size_bytes, caller);
}

void record_if_sampled(const void* block, size_t size_bytes, unwind::Caller caller) {
  if (!pick_sample(size_bytes)) return;
  remember_sampled(reinterpret_cast<uintptr_t>(block));
  record_allocation(block, size_bytes, caller);
}

void record_free(const void* block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  if (const HeldStream stream(HeldStream::IfReady{});
      stream && stream->is_same_tick() && stream->try_free(address)) [[likely]]
    return;
  record_any_free(address);
}

void record_free_if_sampled(const void* block) {
  if (forget_sampled(reinterpret_cast<uintptr_t>(block))) record_free(block);
}

}  // namespace memlog
