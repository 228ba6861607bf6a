#include "log/writer.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "os/memory.h"
#include "os/system_call.h"

namespace memlog::log {
namespace {

/// For the records that start_chunk repeats.
constexpr size_t preamble_bytes = 32;

std::atomic<uint32_t> writer_count;  // Orders nothing.

/// The process and the reader each hold a chunk for every stream, so a pool of threads gets smaller ones.
/// A chunk that is in use can't be folded, so together they take only a small part of a bounded log.
uint64_t largest_chunk_bytes() {
  const uint64_t writers = std::max(writer_count.load(std::memory_order_relaxed), 1U);
  const uint64_t usual_bytes = writers <= 16 ? 256 << 10 : 64 << 10;
  const uint64_t keep_bytes = shared(file.header().keep_bytes).load(std::memory_order_relaxed);
  if (keep_bytes == 0) return usual_bytes;
  return std::clamp<uint64_t>(std::bit_floor(keep_bytes / 32 / writers), format::block_bytes, usual_bytes);
}

}  // namespace

void Writer::open(uint32_t process) {
  writer_count.fetch_add(1, std::memory_order_relaxed);
  process_ = process;
  sole_writer_ = &file.header().sole_writer;
  uses_cpu_clock_ = file.run().stamp_source == format::StampSource::cpu_clock;
  stamp_ = read_stamp();
}

void Writer::write_stamp() {
  const uint64_t step = step_to(read_stamp());
  if (!is_stamping()) set_stamping(true);
  write(format::Stamp{step});
  stamp_ += step;
  depose_other_sole_writer();
  if (--records_until_bid_ == 0) bid_for_sole_writer();
}

/// The records between a bid and its success are all stamped, so the stream's last stamp is well after that
/// of any record whose writer read `sole_writer` before the bid.
void Writer::bid_for_sole_writer() {
  const bool has_won = shared(*sole_writer_).exchange(stream_) == stream_;
  if (has_won) set_stamping(false);
  // A bid costs every other writer a cache miss, so bids grow rarer while they fail.
  records_per_bid_ = has_won ? fewest_records_per_bid : std::min(2 * records_per_bid_, most_records_per_bid);
  records_until_bid_ = records_per_bid_;
}

void Writer::set_stamping(bool on) {
  write(format::StampMode{on ? 1U : 0U});
  unstamped_as_ = on ? nobody : stream_;
}

void Writer::set_thread(const format::Thread& thread) {
  if (chunk_ == nullptr) thread_ = static_cast<uint32_t>(thread.serial);
  write(thread);
  thread_ = static_cast<uint32_t>(thread.serial);
}

void Writer::set_scope(uint32_t name) {
  write(format::Scope{name});
  scope_ = name;
}

void Writer::set_stack_set(const format::StackSet& set) {
  write(set);
  stack_set_ = set;
}

void Writer::seal() {
  if (chunk_ == nullptr || file.has_failed()) return;
  const auto* records = reinterpret_cast<const uint8_t*>(chunk_ + 1);
  const auto size_bytes = static_cast<uint32_t>(cursor_ - records);
  shared(chunk_->seal)
      .store({size_bytes, format::checksum_of(records, size_bytes)}, std::memory_order_release);
}

void Writer::abandon() {
  is_abandoned_ = true;
  if (chunk_ != nullptr)
    os::detach_pages(chunk_, static_cast<size_t>(end_ - reinterpret_cast<uint8_t*>(chunk_)));
}

bool Writer::start_chunk(size_t needed_bytes) {
  // A handler that forked or jumped away in the middle would leave two owners of the new chunk, or none.
  const os::SignalsBlocked blocked;
  if (is_abandoned_) return false;
  seal();
  // At most a quarter of what the stream has written, so that its last chunk wastes little.
  const uint64_t wanted_bytes =
      std::clamp<uint64_t>(std::bit_floor(total_bytes_ / 4), format::block_bytes, largest_chunk_bytes());
  const std::span<uint8_t> room =
      file.claim(sizeof(format::ChunkHeader) + preamble_bytes + needed_bytes + 1, wanted_bytes);
  if (room.empty()) {
    // Nothing more goes into the old chunk either: a record after a gap could use a lost definition.
    cursor_ = short_limit_ = end_;
    return false;
  }

  // Only now, or a thread that its process's exit caught in claim() would look like a stream cut off the
  // file.
  if (stream_ == 0) stream_ = shared(file.header().stream_count).fetch_add(1, std::memory_order_relaxed) + 1;

  format::ChunkHeader header{};
  header.magic = format::chunk_magic;
  header.size_bytes = static_cast<uint32_t>(room.size());
  header.stream = stream_;
  header.sequence = chunk_count_++;
  header.process = process_;
  header.thread = thread_;
  header.stamp = stamp_;
  header.time_ns = time_ns_;
  header.checksum = header.expected_checksum();
  header.magic = 0;

  format::ChunkHeader* const finished = chunk_;
  const auto finished_bytes = static_cast<size_t>(end_ - reinterpret_cast<uint8_t*>(finished));
  chunk_ = reinterpret_cast<format::ChunkHeader*>(room.data());
  end_ = room.data() + room.size();
  cursor_ = room.data() + sizeof header;
  short_limit_ = end_ - format::short_record_room_bytes;
  coder_ = {};
  total_bytes_ += room.size();
  *chunk_ = header;
  shared(chunk_->magic).store(format::chunk_magic, std::memory_order_release);
  if (finished != nullptr) {
    shared(finished->continued).store(is_routine_ ? format::routine_chunk : 1, std::memory_order_release);
    os::unmap_shared(finished, finished_bytes);
  }
  is_routine_ = true;

  if (is_stamping()) write(format::StampMode{1});
  if (scope_ != 0) write(format::Scope{scope_});
  if (stack_set_.serial != 0) write(stack_set_);
  return true;
}

}  // namespace memlog::log
