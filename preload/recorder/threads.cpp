#include "recorder/threads.h"

#include <pthread.h>

#include <climits>
#include <optional>
#include <utility>

#include "os/system_call.h"
#include "recorder/cpu_samples.h"
#include "recorder/spans.h"

namespace memlog {

constinit thread_local ThreadState this_thread [[gnu::tls_model("initial-exec")]]{};

namespace {

/// A handler that leaves by longjmp keeps the stream that it interrupted for ever.
constexpr unsigned max_streams_per_thread = 4096;

/// Only grows. Each release that adds a stream pairs with the acquire of a search.
std::atomic<Stream*> all_streams;
std::atomic<uint32_t> search_count;
std::optional<pthread_key_t> end_key;
const ThreadState* first_thread;

/// The C library frees a thread's memory after its last destructor, so only the kernel knows when it is done.
bool take_over_if_dead(Stream& stream, uint32_t tid) {
  uint32_t last = stream.tenancy.tid.load(std::memory_order_relaxed);
  if (last == 0 || os::call(SYS_tgkill, process.pid, last, 0) != -ESRCH) return false;
  return stream.tenancy.tid.compare_exchange_strong(last, tid, std::memory_order_acquire) &&
         !stream.tenancy.is_held;
}

Stream* take_dead_threads_stream(uint32_t tid) {
  // A thread whose first event comes after its destructors never says that it is leaving, so a few other
  // streams are asked after each time.
  constexpr uint32_t one_in = 16;
  constexpr uint32_t max_guesses = 8;
  uint32_t turn = search_count.fetch_add(1, std::memory_order_relaxed);
  uint32_t guesses = 0;
  for (Stream* stream = all_streams.load(std::memory_order_acquire); stream != nullptr;
       stream = stream->tenancy.next_of_process) {
    const bool is_worth_asking = stream->tenancy.is_leaving.load(std::memory_order_relaxed) ||
                                 (++turn % one_in == 0 && ++guesses <= max_guesses);
    if (!is_worth_asking || !take_over_if_dead(*stream, tid)) continue;
    stream->tenancy.is_leaving.store(false, std::memory_order_relaxed);
    return stream;
  }
  return nullptr;
}

Stream* create_stream(uint32_t tid) {
  Stream* stream = Stream::create();
  if (stream == nullptr) return nullptr;
  stream->tenancy.tid.store(tid, std::memory_order_relaxed);
  Stream*& next = stream->tenancy.next_of_process;
  while (!all_streams.compare_exchange_weak(next, stream, std::memory_order_release,
                                            std::memory_order_relaxed)) {
  }
  return stream;
}

Stream* add_stream_to_thread() {
  ThreadState::InProcess& own = this_thread.own;
  // A vfork child's tid dies while its parent's thread, whose stream this will be, lives on.
  const uint32_t tid = is_vfork_child() ? 0 : os::thread_id();
  Stream* stream = take_dead_threads_stream(tid);
  if (stream == nullptr) stream = create_stream(tid);
  if (stream == nullptr) return nullptr;
  stream->tenancy.next_of_thread = std::exchange(own.streams, stream);
  if (own.serial == 0) {
    own.serial = log::shared(log::file.header().thread_count).fetch_add(1, std::memory_order_relaxed) + 1;
    if (end_key) pthread_setspecific(*end_key, &this_thread);
  }
  // The C library keeps a thread's TLS at the top of its stack, except for the first thread's.
  const void* stack_top =
      &this_thread == first_thread ? static_cast<void*>(os::initial_arguments()) : &this_thread;
  stream->definitions().walker().begin_thread(reinterpret_cast<uintptr_t>(stack_top));
  stream->begin_thread(own.serial, os::thread_id());
  return stream;
}

Stream* free_stream_of_thread() {
  unsigned count = 0;
  for (Stream* stream = this_thread.own.streams; stream != nullptr; stream = stream->tenancy.next_of_thread) {
    if (!stream->tenancy.is_held) return stream;
    ++count;
  }
  Stream* added = count < max_streams_per_thread ? add_stream_to_thread() : nullptr;
  if (added == nullptr)
    log::file.lose(count < max_streams_per_thread ? format::loss_no_memory : format::loss_nested_too_deep);
  return added;
}

/// Asks to be called again until the last round, so that it follows the program's own destructors.
void on_thread_end(void* /*value*/) {
  ThreadState::InProcess& own = this_thread.own;
  if (!is_tracing() || own.lineage != process.lineage) return;
  if (++own.destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) pthread_setspecific(*end_key, &this_thread);
  for (Stream* stream = own.streams; stream != nullptr; stream = stream->tenancy.next_of_thread) {
    stream->tenancy.tid.store(os::thread_id(), std::memory_order_relaxed);
    stream->tenancy.is_leaving.store(true, std::memory_order_relaxed);
  }
  if (own.destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) return;

  own.has_ended = true;
  stop_cpu_timer();
  release_spans();
  const HeldStream stream;
  if (!stream) return;
  stream->mark_exact_time();
  stream->record_thread_name();
  stream->write(format::ThreadEnd{});
  stream->seal();
  stream->definitions().release_caches();
}

}  // namespace

Stream* HeldStream::hold_slowly() {
  if (!is_tracing()) return nullptr;
  const os::SignalsBlocked blocked;
  if (this_thread.own.lineage != process.lineage) {
    this_thread.own = {};
    this_thread.own.lineage = process.lineage;
  }
  Stream* stream = free_stream_of_thread();
  if (stream == nullptr) return nullptr;
  const uint32_t generation = fork_page.generation.load(std::memory_order_acquire);
  if (stream->tenancy.generation != generation) stream->definitions().forget_code();
  stream->tenancy.generation = generation;
  stream->tenancy.is_held = true;
  this_thread.stream = stream;
  return stream;
}

void watch_thread_ends() {
  first_thread = &this_thread;
  // Setting a later key than these allocates.
  constexpr pthread_key_t keys_without_allocation = 32;
  pthread_key_t key = 0;
  if (pthread_key_create(&key, on_thread_end) == 0 && key < keys_without_allocation) end_key = key;
}

void abandon_parents_streams() {
  all_streams.store(nullptr, std::memory_order_relaxed);
  for (Stream* stream = this_thread.own.streams; stream != nullptr; stream = stream->tenancy.next_of_thread) {
    stream->abandon();
  }
}

bool thread_has_mapped(const void* address) {
  for (const Stream* stream = this_thread.own.streams; stream != nullptr;
       stream = stream->tenancy.next_of_thread) {
    if (stream->has_mapped(address)) return true;
  }
  return false;
}

}  // namespace memlog
