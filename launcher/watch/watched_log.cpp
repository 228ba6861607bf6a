#include "launcher/watch/watched_log.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>

#include "launcher/clock.h"
#include "read/trace/chunk.h"

namespace memlog::launcher {
namespace {

using format::block_bytes;

/// One that takes longer to describe itself was killed as it began.
constexpr uint64_t longest_start_ns = 5'000'000'000;
/// More than a machine can have at once, so a count that jumps further is damage.
constexpr uint32_t most_awaited = 1U << 22;

template <class Value>
bool read_at(const Descriptor& file, uint64_t offset, Value& value) {
  return pread(file.number(), &value, sizeof value, static_cast<off_t>(offset)) == sizeof value;
}

}  // namespace

std::unique_ptr<WatchedLog> WatchedLog::open(const std::string& path, uint64_t run_id) {
  Descriptor file = kept_if_spare(::open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  format::FileHeader header{};
  if (!read_at(file, 0, header) || header.checksum != header.expected_checksum() || header.run_id != run_id)
    return nullptr;
  flock(file.number(), LOCK_SH | LOCK_NB);
  void* first_block = mmap(nullptr, block_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
  return first_block != MAP_FAILED ? std::make_unique<WatchedLog>(std::move(file), first_block) : nullptr;
}

WatchedLog::WatchedLog(Descriptor file, void* first_block)
    : file_(std::move(file)),
      header_(*static_cast<format::FileHeader*>(first_block)),
      board_(*reinterpret_cast<format::Board*>(static_cast<char*>(first_block) + format::board_offset)),
      stream_(std::in_place, file_.number(), header_, board_) {}

WatchedLog::~WatchedLog() {
  stream_.reset();
  munmap(&header_, block_bytes);
}

std::vector<Arrival> WatchedLog::take_arrivals() {
  // A process takes its serial before its first chunk, so these are read in the other order.
  const uint64_t claimed_bytes = std::atomic_ref(header_.claimed_bytes).load();
  const std::vector<format::Room> taken_spares = take_used_spares();
  const uint32_t process_count = std::atomic_ref(header_.process_count).load();
  const uint64_t now_ns = monotonic_ns();
  while (process_count_ < process_count && process_count - process_count_ < most_awaited)
    awaited_[++process_count_] = {claimed_bytes_, now_ns, now_ns + longest_start_ns};
  claimed_bytes_ = claimed_bytes;
  if (awaited_.empty()) return {};

  std::vector<Arrival> arrivals;
  for (const format::Room room : taken_spares) find_arrivals(room, arrivals);
  if (!awaited_.empty()) {
    // Spares come and go between two looks, so one that is overdue may be anywhere in a bounded log.
    const Awaited& first = awaited_.begin()->second;
    const bool is_anywhere = first.since_ns != now_ns && std::atomic_ref(header_.keep_bytes).load() != 0;
    find_arrivals({is_anywhere ? block_bytes : first.earliest_offset, claimed_bytes}, arrivals);
  }
  std::erase_if(awaited_, [&](const auto& entry) { return entry.second.deadline_ns < now_ns; });
  std::ranges::sort(arrivals, {}, &Arrival::serial);
  return arrivals;
}

std::vector<format::Room> WatchedLog::take_used_spares() {
  std::vector<format::Room> used;
  for (size_t place = 0; place < std::size(board_.spares); ++place) {
    const uint64_t word = std::atomic_ref(board_.spares[place]).load();
    const format::Room now = format::Spare::room_in(word);
    format::Room before = format::Spare::room_in(std::exchange(seen_.spares[place], word));
    if (now.end == before.end && now.begin >= before.begin) before.end = now.begin;
    if (before.size_bytes() != 0) used.push_back(before);
  }
  return used;
}

void WatchedLog::find_arrivals(format::Room room, std::vector<Arrival>& arrivals) {
  format::ChunkHeader chunk{};
  for (uint64_t offset = room.begin;
       !awaited_.empty() && offset < room.end && read_at(file_, offset, chunk);) {
    if (!is_valid(chunk)) {
      offset += block_bytes;
      const off_t data = lseek(file_.number(), static_cast<off_t>(offset), SEEK_DATA);
      if (data > 0) offset = std::max(offset, static_cast<uint64_t>(data) / block_bytes * block_bytes);
      continue;
    }
    if (awaited_.contains(chunk.process)) {
      if (const std::optional<Arrival> arrival = arrival_in(chunk, offset)) {
        arrivals.push_back(*arrival);
        awaited_.erase(chunk.process);
        seen_.footprints[chunk.process % format::Board::places] = 0;
      }
    }
    offset += chunk.size_bytes;
  }
}

std::optional<Arrival> WatchedLog::arrival_in(const format::ChunkHeader& chunk, uint64_t offset) const {
  std::vector<uint8_t> records(chunk.size_bytes - sizeof chunk);
  if (pread(file_.number(), records.data(), records.size(), static_cast<off_t>(offset + sizeof chunk)) < 0)
    return std::nullopt;
  const std::optional<format::Process> process = find_process_record(records);
  if (!process) return std::nullopt;
  return Arrival{chunk.process,
                 {static_cast<uint32_t>(process->pid_namespace), static_cast<pid_t>(process->pid)},
                 process->forked != 0,
                 process->attached != 0};
}

std::vector<format::Footprint> WatchedLog::take_footprints() {
  std::vector<format::Footprint> notes;
  for (uint32_t place = 0; place < format::Board::places; ++place) {
    const uint64_t word = std::atomic_ref(board_.footprints[place]).load(std::memory_order_relaxed);
    if (std::exchange(seen_.footprints[place], word) != word)
      notes.push_back(std::bit_cast<format::Footprint>(word));
  }
  return notes;
}

}  // namespace memlog::launcher
