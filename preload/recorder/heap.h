// What the heap hooks tell the recorder. The inline parts are all that runs while paused or between samples.
#pragma once

#include "recorder/sampling.h"
#include "recorder/threads.h"
#include "unwind/caller.h"

namespace memlog {

void record_allocation(const void* block, size_t size_bytes, unwind::Caller caller);
void record_if_sampled(const void* block, size_t size_bytes, unwind::Caller caller);
void record_free(const void* block);
void record_free_if_sampled(const void* block);

/// After the real call has returned `block`.
[[gnu::always_inline]] inline void* note_allocation(void* block, size_t size_bytes, unwind::Caller caller) {
  if (block == nullptr) [[unlikely]]
    return block;
  ++this_thread.allocations;
  this_thread.allocated_bytes += size_bytes;
  this_thread.last_allocated = block;
  const Takes takes = gate.allocations.load(std::memory_order_relaxed);
  if (takes == Takes::all) {
    record_allocation(block, size_bytes, caller);
  } else if (takes == Takes::sampled && reaches_next_sample(size_bytes)) [[unlikely]] {
    record_if_sampled(block, size_bytes, caller);
  }
  unwind::keep_frame();
  return block;
}

inline void count_free(const void* block) {
  ++this_thread.frees;
  this_thread.last_freed = block;
}

/// Before the real call frees `block`.
[[gnu::always_inline]] inline void note_free(const void* block) {
  if (block == nullptr) return;
  count_free(block);
  const Takes takes = gate.frees.load(std::memory_order_relaxed);
  if (takes == Takes::all) {
    record_free(block);
  } else if (takes == Takes::sampled && may_be_sampled(reinterpret_cast<uintptr_t>(block))) [[unlikely]] {
    record_free_if_sampled(block);
  }
}

/// Some allocators build one entry point on another, which is hooked too. This sees, across a real call,
/// what those inner hooks have already counted.
class InnerHooks {
 public:
  InnerHooks() { this_thread.last_allocated = this_thread.last_freed = nullptr; }
  [[nodiscard]] bool freed(const void* block) const { return this_thread.last_freed == block; }
  [[nodiscard]] bool allocated(const void* block) const {
    return this_thread.last_allocated == block && !freed(block);
  }
};

/// Calls `allocate`, and counts its block once.
template <class Allocate>
[[gnu::always_inline]] inline void* noting_allocation(size_t size_bytes, unwind::Caller caller,
                                                      Allocate allocate) {
  const InnerHooks inner;
  void* block = allocate();
  return inner.allocated(block) ? block : note_allocation(block, size_bytes, caller);
}

/// Calls `resize`, which frees `old_block` if it returns a block, or if `frees_anyway`. That free must take
/// its place in the order before the call, and can be logged only after it.
template <class Resize>
[[gnu::always_inline]] inline void* noting_resize(void* old_block, size_t size_bytes, bool frees_anyway,
                                                  unwind::Caller caller, Resize resize) {
  const auto address = reinterpret_cast<uintptr_t>(old_block);
  const Takes takes = gate.frees.load(std::memory_order_relaxed);
  const bool was_sampled = takes == Takes::sampled && may_be_sampled(address) && forget_sampled(address);
  const InnerHooks inner;
  void* block = nullptr;
  bool is_freed = false;
  {
    const HeldStream stream(old_block != nullptr && (takes == Takes::all || was_sampled));
    if (stream) stream->order();
    block = resize();
    is_freed = old_block != nullptr && (block != nullptr || frees_anyway);
    // An inner free of a sampled block finds it already forgotten, and logs nothing.
    if (stream && is_freed && (was_sampled || !inner.freed(old_block))) stream->ordered_free(address);
  }
  if (was_sampled && !is_freed) remember_sampled(address);
  const bool is_counted = inner.allocated(block);
  if (is_freed && !inner.freed(old_block)) count_free(old_block);
  return is_counted ? block : note_allocation(block, size_bytes, caller);
}

}  // namespace memlog
