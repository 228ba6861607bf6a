#include "read/read_ahead.h"

#include <array>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

namespace memlog {
namespace {

/// Unwinds the producer once the consumer has given up.
struct Cancelled : std::exception {};

class BatchQueue {
 public:
  void put(Batch& batch) {
    std::unique_lock lock(mutex_);
    // Once full, wait until half is free: each wake-up costs the consumer a system call.
    if (put_ - taken_ == slots_.size()) changed_.wait(lock, [&] { return is_half_free() || cancelled_; });
    if (cancelled_) throw Cancelled();
    Batch& slot = slots_[put_++ % slots_.size()];
    std::swap(slot, batch);
    batch.bytes_read = slot.bytes_read;
    lock.unlock();
    changed_.notify_one();
  }

  void finish(std::exception_ptr failure) {
    const std::lock_guard lock(mutex_);
    failure_ = std::move(failure);
    finished_ = true;
    changed_.notify_one();
  }

  void cancel() {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
    changed_.notify_one();
  }

  /// Null when there will be no more.
  Batch* front() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return put_ > taken_ || finished_; });
    return put_ > taken_ ? &slots_[taken_ % slots_.size()] : nullptr;
  }

  void pop() {
    std::unique_lock lock(mutex_);
    ++taken_;
    if (!is_half_free()) return;
    lock.unlock();
    changed_.notify_one();
  }

  /// Only for after the producer has been joined.
  [[nodiscard]] std::exception_ptr failure() const { return failure_; }

 private:
  [[nodiscard]] bool is_half_free() const { return put_ - taken_ <= slots_.size() / 2; }

  std::mutex mutex_;
  std::condition_variable changed_;  // Only one side can be waiting at a time.
  std::array<Batch, 8> slots_;
  size_t put_ = 0;
  size_t taken_ = 0;
  bool finished_ = false;
  bool cancelled_ = false;
  std::exception_ptr failure_;
};

/// False, having done nothing, if there is no thread to be had.
bool run_threaded(EventWriter& writer, Catalog& catalog, const std::function<void()>& produce,
                  const std::function<void(const Batch&)>& consume) {
  BatchQueue queue;
  writer.start([&](Batch& batch) { queue.put(batch); });
  std::thread producer;
  try {
    producer = std::thread([&] {
      try {
        produce();
        writer.flush();
        queue.finish(nullptr);
      } catch (...) {
        queue.finish(std::current_exception());
      }
    });
  } catch (const std::system_error&) {
    return false;
  }
  try {
    for (; Batch* batch = queue.front(); queue.pop()) {
      batch->changes.move_to(catalog);
      consume(*batch);
    }
  } catch (...) {
    queue.cancel();
    producer.join();
    for (; Batch* batch = queue.front(); queue.pop()) batch->changes.move_to(catalog);
    throw;
  }
  producer.join();
  if (queue.failure()) std::rethrow_exception(queue.failure());
  return true;
}

}  // namespace

void read_ahead(EventWriter& writer, Catalog& catalog, bool threaded, const std::function<void()>& produce,
                const std::function<void(const Batch&)>& consume) {
  try {
    if (threaded && run_threaded(writer, catalog, produce, consume)) return;
    writer.start([&](Batch& batch) {
      batch.changes.move_to(catalog);
      consume(batch);
    });
    produce();
    writer.flush();
  } catch (...) {
    writer.abandon(catalog);
    throw;
  }
}

}  // namespace memlog
