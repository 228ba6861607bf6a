#include "recorder/threads.h"

#include <pthread.h>

#include <climits>
#include <optional>
#include <utility>

#include "os/own_mappings.h"
#include "os/system_call.h"
#include "recorder/cpu_samples.h"
#include "recorder/parking.h"
#include "recorder/spans.h"

namespace memlog {

constinit thread_local ThreadState this_thread [[gnu::tls_model("initial-exec")]]{};

namespace {

/// A handler that leaves by longjmp keeps the stream that it interrupted for ever.
constexpr unsigned max_streams_per_thread = 4096;

/// Only grows. Each release that adds a stream pairs with the acquire of a search.
std::atomic<Stream*> all_streams;
/// Those whose threads have begun to end. A thread takes the whole list to search it, so that no other can
/// change it meanwhile. Each release that adds to it pairs with the acquire that takes it.
std::atomic<Stream*> leaving_streams;
std::atomic<Stream*> next_guess;  // Its release and acquire pass on those of all_streams.
std::optional<pthread_key_t> end_key;
const ThreadState* first_thread;

/// The C library frees a thread's memory after its last destructor, so only the kernel knows when it is done.
bool take_over_if_dead(Stream& stream, uint32_t tid) {
  uint32_t last = stream.tenancy.tid.load(std::memory_order_relaxed);
  if (last == 0 || os::call(SYS_tgkill, process.pid, last, 0) != -ESRCH) return false;
  return stream.tenancy.tid.compare_exchange_strong(last, tid, std::memory_order_acquire) &&
         !stream.tenancy.is_held;
}

void add_to_leaving(Stream* list) {
  for (Stream* none = nullptr;
       list != nullptr && !leaving_streams.compare_exchange_strong(none, list, std::memory_order_release);
       none = nullptr) {
    Stream* other = leaving_streams.exchange(nullptr, std::memory_order_acquire);
    // One of the two may be very long, so they are walked together until the shorter ends.
    Stream** list_end = &list;
    Stream** other_end = &other;
    while (*list_end != nullptr && *other_end != nullptr) {
      list_end = &(*list_end)->tenancy.next_leaving;
      other_end = &(*other_end)->tenancy.next_leaving;
    }
    if (*list_end == nullptr) {
      *list_end = other;
    } else {
      *other_end = list;
      list = other;
    }
  }
}

Stream* take_leaving_stream(uint32_t tid) {
  Stream* list = leaving_streams.exchange(nullptr, std::memory_order_acquire);
  Stream** link = &list;
  while (*link != nullptr && !take_over_if_dead(**link, tid)) link = &(*link)->tenancy.next_leaving;
  Stream* const taken = *link;
  if (taken != nullptr) {
    *link = std::exchange(taken->tenancy.next_leaving, nullptr);
    taken->tenancy.is_leaving.store(false, std::memory_order_release);
  }
  add_to_leaving(list);
  return taken;
}

/// A thread whose first event comes after its destructors never says that it is leaving, so a few other
/// streams are asked after each time, in turn.
Stream* take_guessed_stream(uint32_t tid) {
  constexpr unsigned guess_count = 4;
  for (unsigned guess = 0; guess < guess_count; ++guess) {
    Stream* stream = next_guess.load(std::memory_order_acquire);
    if (stream == nullptr) stream = all_streams.load(std::memory_order_acquire);
    if (stream == nullptr) break;
    next_guess.store(stream->tenancy.next_of_process, std::memory_order_release);
    if (!stream->tenancy.is_leaving.load(std::memory_order_relaxed) && take_over_if_dead(*stream, tid))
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
  Stream* stream = take_leaving_stream(tid);
  if (stream == nullptr) stream = take_guessed_stream(tid);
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
    if (!stream->tenancy.is_leaving.exchange(true, std::memory_order_acquire)) add_to_leaving(stream);
  }
  if (own.destructor_rounds < PTHREAD_DESTRUCTOR_ITERATIONS) return;

  if (process.on_thread_end != nullptr) process.on_thread_end();
  own.has_ended = true;
  this_thread.stream = nullptr;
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

/// Returns whether later events may count on it.
bool open_bus_for_event() {
  using State = os::BusMask::State;
  // The C library blocks every signal as a thread ends, and may then free.
  const bool has_ended = this_thread.own.has_ended;
  if (os::bus_mask.state != State::unchecked && !has_ended) return true;
  os::open_bus();
  if (os::bus_mask.state != State::unchecked) return !has_ended;
  // A vfork child's mask says nothing of its parent's, whose variables these are.
  if (is_vfork_child()) return false;
  os::bus_mask.state = State::open;
  return !has_ended;
}

}  // namespace

Stream* HeldStream::hold_slowly() {
  if (!is_tracing()) return nullptr;
  const bool stays_open = open_bus_for_event();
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
  this_thread.stream = stays_open && !is_parking_open() ? stream : nullptr;
  return stream;
}

void watch_thread_ends(uintptr_t first_threads_state) {
  first_thread = reinterpret_cast<const ThreadState*>(first_threads_state);
  // Setting a later key than these allocates.
  constexpr pthread_key_t keys_without_allocation = 32;
  pthread_key_t key = 0;
  if (pthread_key_create(&key, on_thread_end) != 0) return;
  if (key < keys_without_allocation) {
    end_key = key;
  } else {
    pthread_key_delete(key);
  }
}

void stop_watching_thread_ends() {
  if (end_key) pthread_key_delete(*std::exchange(end_key, std::nullopt));
}

bool is_any_stream_held() {
  const Stream* stream = all_streams.load(std::memory_order_acquire);
  while (stream != nullptr && !stream->tenancy.is_held) stream = stream->tenancy.next_of_process;
  return stream != nullptr;
}

bool holds_any_stream() {
  for (const Stream* stream = this_thread.own.streams; stream != nullptr;
       stream = stream->tenancy.next_of_thread) {
    if (stream->tenancy.is_held) return this_thread.own.lineage == process.lineage;
  }
  return false;
}

void for_each_held_stream(void (*visit)(uint32_t tid, void* argument), void* argument) {
  for (const Stream* stream = all_streams.load(std::memory_order_acquire); stream != nullptr;
       stream = stream->tenancy.next_of_process) {
    if (stream->tenancy.is_held) visit(stream->tenancy.tid.load(std::memory_order_relaxed), argument);
  }
}

void abandon_parents_streams() {
  parked_threads.store(nullptr, std::memory_order_relaxed);
  all_streams.store(nullptr, std::memory_order_relaxed);
  leaving_streams.store(nullptr, std::memory_order_relaxed);
  next_guess.store(nullptr, std::memory_order_relaxed);
  stack_ids.start_set();
  for (Stream* stream = this_thread.own.streams; stream != nullptr; stream = stream->tenancy.next_of_thread) {
    stream->abandon();
  }
  os::OwnMapping::release_parents(&log::file.header());
}

}  // namespace memlog
