// Where the readers put what they decode: it fills batches and keeps the clock.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "model/event.h"
#include "read/interner.h"
#include "read/process_directory.h"

namespace memlog {

struct Batch {
  std::vector<Event> storage;
  size_t event_count = 0;
  CatalogChanges changes;  ///< To be applied before the events are looked at.
  uint64_t bytes_read = 0;
};

class EventWriter {
 public:
  /// Takes a batch's contents, and may leave another's storage in it.
  using Delivery = std::function<void(Batch&)>;

  Interner& interner() { return interner_; }

  ProcessDirectory& directory() { return directory_; }

  void restart() {
    time_ns_ = batch_.bytes_read = 0;
    directory_ = {};
    set_skimming(false);
  }
  void start(Delivery delivery) {
    delivery_ = std::move(delivery);
    prepare_batch();
  }

  /// While it is set, a reader may leave out allocations and frees that have addresses. The sink's thread
  /// sets it, and nothing depends on how soon the reader's sees that.
  void set_skimming(bool skims) { skims_.store(skims, std::memory_order_relaxed); }
  [[nodiscard]] bool is_skimming() const { return skims_.load(std::memory_order_relaxed); }

  void push(const Event& event) {
    if (next_ == end_) flush();
    *next_++ = event;
  }

  /// For tight loops: fill the start of `room()`, which is never empty, and `commit` where that ends.
  std::span<Event> room() {
    if (next_ == end_) flush();
    return {next_, end_};
  }
  void commit(Event* filled_end) { next_ = filled_end; }

  /// It ends its batch, whose changes carry it.
  void push_snapshot(ThreadId thread, std::shared_ptr<const HeapSnapshot> snapshot) {
    push({.thread = thread, .kind = EventKind::snapshot});
    flush(std::move(snapshot));
  }

  /// Where the time zero of the log being read lies.
  void set_time_offset(uint64_t offset_ns) { offset_ns_ = offset_ns; }
  /// Takes that log's own time. The clock is the running maximum.
  void advance_time(uint64_t log_time_ns) {
    if (log_time_ns + offset_ns_ <= time_ns_) return;
    time_ns_ = log_time_ns + offset_ns_;
    push({.value = time_ns_, .kind = EventKind::time});
  }
  [[nodiscard]] uint64_t time_ns() const { return time_ns_; }

  void count_read(uint64_t size_bytes) { batch_.bytes_read += size_bytes; }

  void flush(std::shared_ptr<const HeapSnapshot> snapshot = nullptr) {
    batch_.event_count = static_cast<size_t>(next_ - batch_.storage.data());
    batch_.changes = interner_.take_changes();
    batch_.changes.snapshot = std::move(snapshot);
    delivery_(batch_);
    prepare_batch();
  }

  /// After a pass that an exception ended: the ids that were handed out must still reach the catalog.
  void abandon(Catalog& catalog) {
    batch_.changes.move_to(catalog);
    interner_.take_changes().move_to(catalog);
  }

 private:
  // Large enough that waking the other thread is rare, and small enough to stay in the cache.
  static constexpr size_t batch_events = 8192;

  void prepare_batch() {
    batch_.storage.resize(batch_events);
    next_ = batch_.storage.data();
    end_ = next_ + batch_events;
  }

  Event* next_ = nullptr;
  Event* end_ = nullptr;
  uint64_t time_ns_ = 0;
  uint64_t offset_ns_ = 0;
  std::atomic<bool> skims_ = false;
  Batch batch_;
  Delivery delivery_;
  Interner interner_;
  ProcessDirectory directory_;
};

}  // namespace memlog
