#include "read/trace/chunk_index.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <thread>
#include <utility>

#include "base/pid_namespace.h"
#include "read/banner.h"
#include "read/limits.h"

namespace memlog {
namespace {

using format::block_bytes;

/// Whether a pid of the log means the same process to us: it is of our namespace, on a kernel that has been
/// up for as long as ours. Every kernel gives its first namespace the same number.
bool shares_our_pids(const format::FileHeader& header, uint64_t pid_namespace) {
  using namespace std::chrono;
  static const uint32_t ours = pid_namespace_of();
  const nanoseconds our_boot =
      system_clock::now().time_since_epoch() - steady_clock::now().time_since_epoch();
  const uint64_t apart_ns =
      header.start_realtime_ns - header.start_monotonic_ns - static_cast<uint64_t>(our_boot.count());
  constexpr uint64_t tolerance_ns = 50'000'000;
  return pid_namespace != 0 && pid_namespace == ours && apart_ns + tolerance_ns < 2 * tolerance_ns;
}

/// A writer that is killed as it starts a chunk leaves a header without its magic, and nothing after it.
bool is_unused(const InputFile& file, uint64_t offset) {
  const std::string block = file.text_at(offset, block_bytes);
  return block.find_first_not_of('\0') >= sizeof format::chunk_magic &&
         block.find_first_not_of('\0', sizeof(format::ChunkHeader)) == std::string::npos;
}

}  // namespace

ChunkIndex::ChunkIndex(const InputFile& file) : file_(file) { refresh(); }

void ChunkIndex::refresh() {
  if (!is_live_) return;
  is_live_ = file_.has_writer();
  read_header();
  find_chunks();
  if (is_live_) {
    // Whatever a record depends on was stamped before it. So first fix the latest stamp, and only then see
    // how far each stream has got. The pause lets a realloc, stamped before its call, write its record.
    look_for_gone_processes();
    stamp_limit_ = look_at_tails();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    find_chunks();
    look_at_tails();
  }
  read_header();
}

void ChunkIndex::read_header() {
  format::FileHeader header{};
  const bool is_whole = file_.read_at(0, &header, sizeof header) == sizeof header;
  const uint64_t banner_version = version_in({header.banner, sizeof header.banner}, format::banner_prefix);
  refuse_if_newer(file_, std::max<uint64_t>(banner_version, header.version), format::version);
  header_ = is_whole && header.checksum == header.expected_checksum() ? header : format::FileHeader{};
}

void ChunkIndex::find_chunks() {
  size_bytes_ = file_.size_bytes();
  // A chunk may begin behind us while we look further on, so look until nothing new turns up.
  for (bool look_again = true; look_again;) {
    look_again = false;
    for (const Range& range : std::exchange(unexplored_, {})) look_again |= find_chunks_in(range) && is_live_;
  }
}

bool ChunkIndex::find_chunks_in(Range range) {
  bool found = false;
  for (uint64_t offset = range.begin; offset < std::min(range.end, size_bytes_);) {
    format::ChunkHeader chunk{};
    const bool is_whole = file_.read_at(offset, &chunk, sizeof chunk) == sizeof chunk;
    if (is_whole && is_valid(chunk)) {
      if (offset > range.begin) unexplored_.push_back({range.begin, offset});
      add(chunk, offset);
      found = true;
      range.begin = offset += chunk.size_bytes;
      continue;
    }
    if (!is_live_ && is_whole && !first_stray_offset_ && !is_unused(file_, offset))
      first_stray_offset_ = offset;
    offset =
        std::max(offset + block_bytes, file_.next_data(offset + block_bytes) / block_bytes * block_bytes);
  }
  if (range.begin < range.end) unexplored_.push_back(range);
  return found;
}

void ChunkIndex::add(const format::ChunkHeader& chunk, uint64_t offset) {
  const auto [entry, is_new] = stream_by_serials_.try_emplace({chunk.process, chunk.stream}, streams_.size());
  StreamChunks& stream = is_new ? streams_.emplace_back() : streams_[entry->second];
  const auto place =
      stream.chunks.insert(std::ranges::upper_bound(stream.chunks, offset, {}, &ChunkPlace::offset),
                           {offset, chunk.size_bytes, chunk.sequence});
  stream.process = chunk.process;
  if (place == stream.chunks.begin()) stream.first_stamp = chunk.stamp;
  if (place + 1 == stream.chunks.end()) stream.is_continued = chunk.continued != 0;
  chunks_end_ = std::max(chunks_end_, offset + chunk.size_bytes);
}

uint64_t ChunkIndex::look_at_tails() {
  Chunk chunk;
  uint64_t latest_stamp = 0;
  for (StreamChunks& stream : streams_) {
    const ChunkPlace& last = stream.chunks.back();
    uint8_t next_record = 0;
    const uint64_t next_offset = sizeof(format::ChunkHeader) + stream.tail.record_bytes;
    if (next_offset < last.size_bytes) file_.read_at(last.offset + next_offset, &next_record, 1);
    if (stream.tail_offset != last.offset || next_record != 0) {
      chunk.load(file_, last);
      stream.tail = find_end(chunk);
      stream.tail_offset = last.offset;
    }
    latest_stamp = std::max(latest_stamp, stream.tail.stamp);
    uint64_t& own_time_ns = lives_[stream.process].last_time_ns;
    own_time_ns = std::max(own_time_ns, stream.tail.time_ns);
    latest_time_ns_ = std::max(latest_time_ns_, own_time_ns);
  }
  return latest_stamp;
}

void ChunkIndex::look_for_gone_processes() {
  Chunk chunk;
  for (const StreamChunks& stream : streams_) {
    Life& life = lives_[stream.process];
    // A long command line puts the record in the second chunk.
    for (size_t i = 0; !life.is_described && i < std::min<size_t>(stream.chunks.size(), 2); ++i) {
      chunk.load(file_, stream.chunks[i]);
      const std::optional<format::Process> process = find_process_record({chunk.begin(), chunk.end()});
      life.is_described = process.has_value();
      if (!process || process->pid > INT32_MAX) continue;
      life.is_surely_ours = shares_our_pids(header_, process->pid_namespace);
      if (life.is_surely_ours || process->pid_namespace == 0) life.our_pid = static_cast<pid_t>(process->pid);
    }
  }
  for (auto& [serial, life] : lives_) {
    if (life.is_gone || life.our_pid == 0) continue;
    life.is_gone = kill(life.our_pid, 0) != 0 && errno == ESRCH;  // Signal 0 sends nothing.
  }
  // They may have started other chunks between the last look and their ends.
  find_chunks();
}

bool ChunkIndex::is_gone(uint32_t process) const {
  if (!is_live_) return true;
  const auto life = lives_.find(process);
  if (life == lives_.end()) return false;
  // Of one that we can't ask about, a silence after its end must do.
  constexpr uint64_t silence_ns = 1'000'000'000;
  return life->second.is_gone ||
         (!life->second.is_surely_ours && latest_time_ns_ - life->second.last_time_ns > silence_ns);
}

uint64_t ChunkIndex::last_time_ns() const {
  Chunk chunk;
  uint64_t time_ns = 0;
  for (const StreamChunks& stream : streams_) {
    chunk.load(file_, stream.chunks.back());
    time_ns = std::max(time_ns, chunk.has_broken_seal() ? chunk.header().time_ns : find_end(chunk).time_ns);
  }
  return std::min(time_ns, limits::max_time_ns);
}

bool ChunkIndex::is_cut_off() const {
  if (is_live_) return false;
  if (size_bytes_ < chunks_end_) return true;
  if (size_bytes_ >= header_.claimed_bytes || header_.losses != 0) return false;
  // A thread that its process's end caught between claiming a chunk and starting it has lost nothing.
  return size_bytes_ % block_bytes != 0 || streams_.size() < header_.stream_count ||
         std::ranges::any_of(streams_, &StreamChunks::is_continued);
}

}  // namespace memlog
