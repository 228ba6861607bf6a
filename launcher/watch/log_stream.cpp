#include "launcher/watch/log_stream.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <utility>

#include "format/spare_room.h"
#include "launcher/clock.h"

namespace memlog::launcher {
namespace {

using format::block_bytes;

uint64_t read_stamp(format::FileHeader& header) {
#ifdef __x86_64__
  if (header.stamp_source == format::StampSource::cpu_clock) {
    __builtin_ia32_lfence();
    return __builtin_ia32_rdtsc() >> format::cpu_clock_shift;
  }
#endif
  return std::atomic_ref(header.stamp_counter).fetch_add(1) + 1;
}

}  // namespace

LogStream::~LogStream() {
  if (chunk_ == nullptr) return;
  if (header_.run_id == run_id_) seal();
  munmap(pages_.data(), pages_.size());
}

/// The release pairs with a reader of the live file.
void LogStream::commit(uint8_t kind, uint8_t* end) {
  std::atomic_ref(*std::exchange(cursor_, end)).store(kind, std::memory_order_release);
}

void LogStream::mark() {
  // The time first: were we held up after the stamp, a later time would push the program's events on.
  const uint64_t time_ns = std::max(time_ns_, monotonic_ns() - header_.start_monotonic_ns);
  const uint64_t stamp = std::max(stamp_, read_stamp(header_));
  put(format::Stamp{stamp - std::exchange(stamp_, stamp)});
  if (const std::atomic_ref sole_writer(header_.sole_writer); sole_writer.load() != 0) sole_writer.store(0);
  put(format::Time{time_ns - std::exchange(time_ns_, time_ns)});
}

bool LogStream::reserve(size_t size_bytes) {
  // A file that now holds something else is not ours to write.
  has_failed_ |= header_.run_id != run_id_ || std::atomic_ref(header_.losses).load() != 0;
  if (has_failed_) return false;
  if (chunk_ != nullptr && cursor_ + size_bytes < pages_.data() + pages_.size()) return true;
  has_failed_ = !start_chunk();
  return !has_failed_;
}

void LogStream::seal() {
  const auto* records = reinterpret_cast<const uint8_t*>(chunk_ + 1);
  const auto size_bytes = static_cast<uint32_t>(cursor_ - records);
  std::atomic_ref(chunk_->seal)
      .store({size_bytes, format::checksum_of(records, size_bytes)}, std::memory_order_release);
}

bool LogStream::start_chunk() {
  const auto [offset, end] = format::claim_room(header_, board_, header_.max_bytes, block_bytes, block_bytes);
  if (end == 0) return false;

  static constexpr std::array<uint8_t, block_bytes> zeros{};
  if (pwrite(descriptor_, zeros.data(), block_bytes, static_cast<off_t>(offset)) != block_bytes) return false;
  const size_t lead_bytes = offset % static_cast<size_t>(getpagesize());
  void* mapped = mmap(nullptr, lead_bytes + block_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_,
                      static_cast<off_t>(offset - lead_bytes));
  if (mapped == MAP_FAILED) return false;
  const std::span pages(static_cast<uint8_t*>(mapped), lead_bytes + block_bytes);

  if (stream_ == 0) {
    stream_ = std::atomic_ref(header_.stream_count).fetch_add(1) + 1;
    stamp_ = read_stamp(header_);
  }
  format::ChunkHeader header{};
  header.magic = format::chunk_magic;
  header.size_bytes = block_bytes;
  header.stream = stream_;
  header.sequence = chunk_count_++;
  header.process = format::watcher_process;
  header.stamp = stamp_;
  header.time_ns = time_ns_;
  header.checksum = header.expected_checksum();
  header.magic = 0;
  auto* chunk = reinterpret_cast<format::ChunkHeader*>(pages.data() + lead_bytes);
  if (chunk_ != nullptr) seal();
  *chunk = header;
  std::atomic_ref(chunk->magic).store(format::chunk_magic, std::memory_order_release);
  if (chunk_ != nullptr) {
    std::atomic_ref(chunk_->continued).store(1, std::memory_order_release);
    munmap(pages_.data(), pages_.size());
  }
  pages_ = pages;
  chunk_ = chunk;
  cursor_ = reinterpret_cast<uint8_t*>(chunk + 1);
  return true;
}

}  // namespace memlog::launcher
