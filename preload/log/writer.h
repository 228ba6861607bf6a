// Appends one stream's records to its chunks, and keeps them in order with every other stream's.
//
// Reading a stamp costs more than all the rest of an event, so a stream takes stamps only while others are
// writing too. The header's `sole_writer` names the stream that may leave them out. Any other stream clears
// it with its first record, before the program can act on that event. A stream that has been stamping for
// a while puts its own name there, and if the name is still there a while later, stops stamping.
#pragma once

#include <atomic>
#include <utility>

#include "arch/arch.h"
#include "format/heap_events.h"
#include "format/record_coding.h"
#include "format/records.h"
#include "log/log_file.h"

namespace memlog::log {

class Writer {
 public:
  void open(uint32_t process);

  [[nodiscard]] bool is_sole_writer() const {
    return shared(*sole_writer_).load(std::memory_order_relaxed) == unstamped_as_;
  }

  /// A free takes its stamp before the real call, and an allocation after it.
  [[nodiscard]] uint64_t read_stamp() const {
    if (!uses_cpu_clock_) return shared(file.header().stamp_counter).fetch_add(1) + 1;
    return arch::ordering_clock();
  }

  /// False if the chunk is full, or if this stream has to start stamping or to bid.
  [[nodiscard, gnu::always_inline]] bool can_put() const {
    if (cursor_ >= short_limit_) [[unlikely]]
      return false;
    if (is_sole_writer()) [[likely]]
      return true;
    return is_stamping() && records_until_bid_ > 1;
  }

  /// Writes a short record if can_put(), and calls nothing. `encode(coder, out)` writes the record's body and
  /// returns its first byte.
  template <class Encode>
  [[gnu::always_inline]] void put(Encode encode) {
    uint8_t* const start = cursor_;
    uint8_t* end = start + 1;
    const uint8_t first = encode(coder_, end);
    if (is_stamping()) [[unlikely]] {
      // Read last, the clock's delay overlaps with what the program does next.
      const uint64_t step = step_to(read_stamp());
      stamp_ += step;
      end = format::put_varint(end, step);
      --records_until_bid_;
      depose_other_sole_writer();
    }
    commit(start, first, end);
  }

  /// Writes a short record in the place that the last order() gave.
  template <class Encode>
  [[gnu::always_inline]] void put_ordered(Encode encode) {
    if (cursor_ >= short_limit_ && !start_chunk(format::short_record_room_bytes)) [[unlikely]]
      return;
    uint8_t* const start = cursor_;
    uint8_t* end = start + 1;
    const uint8_t first = encode(coder_, end);
    commit(start, first, is_stamping() ? format::put_varint(end, 0) : end);
  }

  [[nodiscard]] bool is_stamping() const { return unstamped_as_ == nobody; }

  /// Gives the general records that follow their place among other streams' records.
  void order() {
    if (!is_sole_writer()) write_stamp();
  }

  template <class Record>
  void write(const Record& record) {
    if constexpr (format::is_small<Record>) {
      if (reserve(format::small_record_room_bytes<Record>))
        commit(cursor_, Record::kind, format::put_small_body(cursor_ + 1, record));
    } else {
      const size_t body_bytes = format::body_bytes(record);
      if (reserve(format::record_bytes(body_bytes)))
        commit(cursor_, Record::kind, format::put_body(cursor_ + 1, record, body_bytes));
    }
    if constexpr (!format::is_routine(Record::kind)) is_routine_ = false;
  }

  /// Writes a record whose first field advances the stream's time to `time_ns`.
  template <class Record, class... Fields>
  void write_timed(uint64_t time_ns, Fields... fields) {
    const uint64_t step_ns = time_ns > time_ns_ ? time_ns - time_ns_ : 0;
    write(Record{step_ns, fields...});
    time_ns_ += step_ns;
  }

  /// Makes sure that this much will fit in the present chunk, by starting another if need be.
  bool reserve(size_t size_bytes) {
    return size_bytes < static_cast<size_t>(end_ - cursor_) || start_chunk(size_bytes);
  }

  // These are repeated at the start of each chunk.
  void set_thread(const format::Thread& thread);
  void set_scope(uint32_t name);
  void set_stack_set(const format::StackSet& set);

  /// Checksums what has been written so far.
  void seal();

  /// In a forked child: whatever this still writes goes nowhere, since the stream is the parent's.
  void abandon();
  [[nodiscard]] bool is_abandoned() const { return is_abandoned_; }

  [[nodiscard]] uint32_t chunk_count() const { return chunk_count_; }

 private:
  static constexpr uint32_t nobody = UINT32_MAX;
  static constexpr uint32_t fewest_records_per_bid = 128;
  static constexpr uint32_t most_records_per_bid = 2048;

  /// The first byte makes the record visible, so it goes last. The release pairs with a reader of the live
  /// file.
  [[gnu::always_inline]] void commit(uint8_t* start, uint8_t first, uint8_t* end) {
    cursor_ = end;
    shared(*start).store(first, std::memory_order_release);
  }

  [[nodiscard]] uint64_t step_to(uint64_t stamp) const { return stamp > stamp_ ? stamp - stamp_ : 0; }

  /// To be called after the stamp is read.
  [[gnu::always_inline]] void depose_other_sole_writer() {
    const uint32_t sole = shared(*sole_writer_).load(std::memory_order_relaxed);
    if (sole != 0 && sole != stream_) [[unlikely]]
      shared(*sole_writer_).store(0);
  }

  void write_stamp();
  void bid_for_sole_writer();
  void set_stamping(bool on);
  bool start_chunk(size_t needed_bytes);

  uint8_t* cursor_ = nullptr;
  uint8_t* short_limit_ = nullptr;
  format::HeapCoder coder_;
  uint32_t* sole_writer_ = nullptr;
  uint32_t unstamped_as_ = nobody;  ///< This stream's serial while it leaves stamps out.
  uint32_t stream_ = 0;
  uint64_t stamp_ = 0;
  uint32_t records_until_bid_ = fewest_records_per_bid;
  bool uses_cpu_clock_ = false;

  format::ChunkHeader* chunk_ = nullptr;
  uint8_t* end_ = nullptr;
  uint64_t time_ns_ = 0;
  uint64_t total_bytes_ = 0;
  uint32_t chunk_count_ = 0;
  uint32_t process_ = 0;
  uint32_t thread_ = 0;
  uint32_t scope_ = 0;
  format::StackSet stack_set_{};
  uint32_t records_per_bid_ = fewest_records_per_bid;
  bool is_abandoned_ = false;
  bool is_routine_ = true;  ///< All of the present chunk.
};

}  // namespace memlog::log
