// Each thread's state, and the streams that threads write with.
//
// A hook holds a stream while it records. A signal handler that interrupts it finds that stream held and
// takes another, so nothing waits and nothing is dropped. A dead thread's stream passes to a new thread.
#pragma once

#include "recorder/event_counter.h"
#include "recorder/stream.h"

namespace memlog {

struct OpenSpan;

/// Small, because static TLS comes out of every thread's stack.
struct ThreadState {
  // Counted whether or not they are recorded.
  uint64_t allocations;
  uint64_t frees;
  uint64_t allocated_bytes;
  const void* last_allocated;
  const void* last_freed;

  int64_t bytes_until_sample;
  Stream* stream;  ///< The one it last held. Null sends the next event down the slow path.
  const Name* scope;
  uint32_t scope_depth;

  // Reset in a forked child.
  struct InProcess {
    uint32_t lineage;
    uint32_t serial;
    Stream* streams;
    uint64_t random_state;
    uint64_t sampled_cpu_ns;
    int cpu_timer;  ///< The kernel's id plus one.
    EventCounter instructions;
    uint32_t span_count;
    uint8_t destructor_rounds;
    bool has_ended;
  } own;

  OpenSpan* spans;
  uint32_t span_capacity;
  const void* span_hook_frame;  ///< Not null while a hook changes `spans`.
};

extern constinit thread_local ThreadState this_thread [[gnu::tls_model("initial-exec")]];

/// Holds one of the thread's streams, or none if the process isn't being traced.
class HeldStream {
 public:
  [[gnu::always_inline]] explicit HeldStream(bool is_wanted = true)
      : stream_(is_wanted ? hold_if_ready() : nullptr) {
    if (is_wanted && stream_ == nullptr) [[unlikely]]
      stream_ = hold_slowly();
  }

  /// Holds a stream for `write(stream)` and returns its result, or false if holding one would take a call.
  template <class Write>
  [[gnu::always_inline]] static bool if_ready(Write write) {
    Stream* stream = hold_if_ready();
    if (stream == nullptr) [[unlikely]]
      return false;
    const bool has_written = write(*stream);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    stream->tenancy.is_held = false;
    return has_written;
  }

  [[gnu::always_inline]] ~HeldStream() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (stream_ != nullptr) stream_->tenancy.is_held = false;
  }

  HeldStream(const HeldStream&) = delete;
  HeldStream& operator=(const HeldStream&) = delete;

  explicit operator bool() const { return stream_ != nullptr; }
  Stream* operator->() const { return stream_; }
  Stream& operator*() const { return *stream_; }

 private:
  [[gnu::always_inline]] static Stream* hold_if_ready() {
    Stream* stream = this_thread.stream;
    if (stream == nullptr || stream->tenancy.is_held) [[unlikely]]
      return nullptr;
    if (stream->tenancy.generation != fork_page.generation.load(std::memory_order_relaxed)) [[unlikely]]
      return nullptr;
    stream->tenancy.is_held = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return stream;
  }

  static Stream* hold_slowly();

  Stream* stream_;
};

/// Called once, with the address of the first thread's `this_thread`.
void watch_thread_ends(uintptr_t first_threads_state);
void stop_watching_thread_ends();

/// For a caller that has stopped all other threads.
bool is_any_stream_held();

/// Whether this thread is within a hook that is writing.
bool holds_any_stream();
/// Calls `visit(tid, argument)` for each thread of which that holds.
void for_each_held_stream(void (*visit)(uint32_t tid, void* argument), void* argument);
template <class Visit>
void for_each_held_stream(Visit visit) {
  for_each_held_stream([](uint32_t tid, void* function) { (*static_cast<Visit*>(function))(tid); }, &visit);
}

/// In a forked child. Their threads may have been halfway through changing them, so they are never reused.
void abandon_parents_streams();

}  // namespace memlog
