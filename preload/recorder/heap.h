// What the heap hooks tell the recorder. While paused or between samples, only the inline parts run.
#pragma once

#include "recorder/sampling.h"
#include "recorder/threads.h"
#include "unwind/caller.h"

namespace memlog {

// These return `block`, so that a hook needn't save it across the call.
void* record_allocation(void* block, size_t size_bytes, unwind::Caller caller);
void* record_if_sampled(void* block, size_t size_bytes, unwind::Caller caller);
void* record_any_free(void* block);
void* record_free_if_sampled(void* block);

[[gnu::always_inline]] inline bool try_record_free(void* block) {
  return HeldStream::if_ready([=](Stream & stream) __attribute__((always_inline)) {
    return stream.try_free(reinterpret_cast<uintptr_t>(block));
  });
}

/// After the real call has returned `block`.
[[gnu::always_inline]] inline void* note_allocation(void* block, size_t size_bytes, unwind::Caller caller) {
  if (block == nullptr) [[unlikely]]
    return block;
  ++this_thread.allocations;
  this_thread.allocated_bytes += size_bytes;
  this_thread.last_allocated = block;
  const Takes takes = gate.allocations.load(std::memory_order_relaxed);
  if (takes == Takes::all) {
    block = record_allocation(block, size_bytes, caller);
  } else if (takes == Takes::sampled) [[likely]] {
    if (reaches_next_sample(size_bytes)) [[unlikely]]
      block = record_if_sampled(block, size_bytes, caller);
  }
  unwind::keep_frame();
  return block;
}

inline void count_free(const void* block) {
  ++this_thread.frees;
  this_thread.last_freed = block;
}

/// Before the real call frees `block`, which this returns.
[[gnu::always_inline]] inline void* note_free(void* block) {
  if (block == nullptr) [[unlikely]]
    return block;
  count_free(block);
  const Takes takes = gate.frees.load(std::memory_order_relaxed);
  if (takes == Takes::all) {
    if (!try_record_free(block)) [[unlikely]]
      return record_any_free(block);
  } else if (takes == Takes::sampled) [[likely]] {
    if (may_be_sampled(reinterpret_cast<uintptr_t>(block))) [[unlikely]]
      return record_free_if_sampled(block);
  }
  return block;
}

/// Some allocators build one entry point on another, which is hooked too. This sees, across a real call,
/// what those inner hooks have already counted.
struct InnerHooks {
  static void watch() { this_thread.last_allocated = this_thread.last_freed = nullptr; }
  static bool freed(const void* block) { return this_thread.last_freed == block; }
  static bool allocated(const void* block) { return this_thread.last_allocated == block && !freed(block); }
};

/// Calls `allocate`, and counts its block once.
template <class Allocate>
[[gnu::always_inline]] inline void* noting_allocation(size_t size_bytes, unwind::Caller caller,
                                                      Allocate allocate) {
  InnerHooks::watch();
  void* block = allocate();
  return InnerHooks::allocated(block) ? block : note_allocation(block, size_bytes, caller);
}

/// The free of `old_block` must take its place in the order before the call, and can be logged only after it.
template <class Resize>
[[gnu::noinline]] void* resize_recording_free(void* old_block, bool frees_anyway, Resize resize) {
  const auto address = reinterpret_cast<uintptr_t>(old_block);
  const bool takes_all = gate.frees.load(std::memory_order_relaxed) == Takes::all;
  const bool was_sampled = !takes_all && forget_sampled(address);
  const HeldStream stream(takes_all || was_sampled);
  if (stream) stream->order();
  void* block = resize();
  if (block == nullptr && !frees_anyway) {
    if (was_sampled) remember_sampled(address);
  } else if (stream && (was_sampled || !InnerHooks::freed(old_block))) {
    // An inner free of a sampled block finds it already forgotten, and logs nothing.
    stream->ordered_free(address);
  }
  return block;
}

/// Calls `resize`, which frees `old_block` if it returns a block, or if `frees_anyway`.
template <class Resize>
[[gnu::always_inline]] inline void* noting_resize(void* old_block, size_t size_bytes, bool frees_anyway,
                                                  unwind::Caller caller, Resize resize) {
  const Takes takes = gate.frees.load(std::memory_order_relaxed);
  const bool may_record = old_block != nullptr &&
                          (takes == Takes::all || (takes == Takes::sampled &&
                                                   may_be_sampled(reinterpret_cast<uintptr_t>(old_block))));
  InnerHooks::watch();
  void* block = may_record ? resize_recording_free(old_block, frees_anyway, resize) : resize();
  const bool is_counted = InnerHooks::allocated(block);
  const bool is_freed = old_block != nullptr && (block != nullptr || frees_anyway);
  if (is_freed && !InnerHooks::freed(old_block)) count_free(old_block);
  return is_counted ? block : note_allocation(block, size_bytes, caller);
}

}  // namespace memlog
