#include "read/trace/chunk_index.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <thread>
#include <utility>

#include "base/pid_namespace.h"
#include "read/banner.h"
#include "read/limits.h"
#include "read/trace/checkpoint.h"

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

ChunkIndex::ChunkIndex(const InputFile& file, Role role) : file_(file), role_(role) {
  read_header();
  is_bounded_ = header_.keep_bytes != 0;
  if (is_bounded_) open_checkpoint();
  refresh();
}

ChunkIndex::~ChunkIndex() = default;

// The keeper names a new checkpoint and then looks for holds, and we do the two in the other order. So either
// we see the new name, or it sees our hold.
void ChunkIndex::open_checkpoint() {
  if (holds_chunks()) file_.hold(block_bytes);
  // A read isn't atomic.
  do {
    checkpoint_name_ = header_.checkpoint;
    read_header();
  } while (checkpoint_name_ != header_.checkpoint);
  if (checkpoint_name_.chunk_count == 0) return;
  try {
    checkpoint_ = std::make_unique<Checkpoint>(file_, checkpoint_name_);
  } catch (const packed::Unreadable&) {
    return;
  }
  for (const StreamStart& start : checkpoint_->head().streams) {
    starts_[{start.process, start.stream}] = &start;
    if (!start.is_retired && start.pid != 0) describe(lives_[start.process], start.pid, start.pid_namespace);
  }
}

bool ChunkIndex::is_outdated() {
  if (holds_chunks()) file_.hold(block_bytes);
  read_header();
  return is_bounded_ ? header_.checkpoint != checkpoint_name_ : header_.keep_bytes != 0;
}

void ChunkIndex::let_go() const {
  if (holds_chunks()) file_.let_go(block_bytes);
}

const StreamStart* ChunkIndex::start_of(uint32_t process, uint32_t stream) const {
  const auto found = starts_.find({process, stream});
  return found != starts_.end() ? found->second : nullptr;
}

std::optional<size_t> ChunkIndex::place_of(uint32_t process, uint32_t stream) const {
  const auto found = stream_by_serials_.find({process, stream});
  return found != stream_by_serials_.end() ? std::optional(found->second) : std::nullopt;
}

void ChunkIndex::refresh() {
  if (!is_live_) return;
  ++look_count_;
  is_live_ = role_ == Role::keeper || file_.has_writer();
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
  if (!holds_chunks()) return;
  for (const Range& range : unexplored_) file_.let_go(range.begin, range.end);
}

void ChunkIndex::read_header() {
  format::FileHeader header{};
  const bool is_whole = file_.read_at(0, &header, sizeof header) == sizeof header;
  const uint64_t banner_version = version_in({header.banner, sizeof header.banner}, format::banner_prefix);
  refuse_if_newer(file_, std::max<uint64_t>(banner_version, header.version), format::version);
  header_ = is_whole && header.checksum == header.expected_checksum() ? header : format::FileHeader{};
}

void ChunkIndex::find_chunks() {
  // Where room is used again, a chunk may follow one that lies past the size that the file had.
  constexpr int most_sizings = 16;
  for (int sizing = 0; sizing == 0 || (is_live_ && is_bounded_ && sizing < most_sizings && has_gap());
       ++sizing) {
    size_bytes_ = file_.size_bytes();
    // A chunk may begin behind us while we look further on, so look until nothing new turns up.
    for (bool look_again = true; look_again;) {
      look_again = false;
      for (const Range& range : std::exchange(unexplored_, {}))
        look_again |= find_chunks_in(range) && is_live_;
    }
  }
}

bool ChunkIndex::has_gap() const {
  return std::ranges::any_of(streams_, [&](const StreamChunks& stream) {
    const StreamStart* start = start_of(stream.process, stream.serial);
    return stream.chunks.back().sequence - (start != nullptr ? start->sequence : 0) >= stream.chunks.size();
  });
}

bool ChunkIndex::set_aside(const format::ChunkHeader& chunk, uint64_t offset) {
  if (chunk.process == format::checkpoint_process) {
    if (chunk.stream != checkpoint_name_.stream || checkpoint_name_.chunk_count == 0)
      folded_chunks_[offset] = {chunk.process, chunk.stream, chunk.size_bytes, true};
    return true;
  }
  const StreamStart* start = start_of(chunk.process, chunk.stream);
  if (start == nullptr || (!start->is_retired && chunk.sequence >= start->sequence)) return false;
  folded_chunks_[offset] = {chunk.process, chunk.stream, chunk.size_bytes,
                            start->is_retired || chunk.continued != 0};
  return true;
}

bool ChunkIndex::find_chunks_in(Range range) {
  bool found = false;
  for (uint64_t offset = range.begin; offset < std::min(range.end, size_bytes_);) {
    format::ChunkHeader chunk{};
    const bool is_whole = file_.read_at(offset, &chunk, sizeof chunk) == sizeof chunk;
    if (is_whole && is_valid(chunk)) {
      // Its room stays unexplored, as other chunks may take it.
      if (set_aside(chunk, offset)) {
        offset += chunk.size_bytes;
        continue;
      }
      if (offset > range.begin) unexplored_.push_back({range.begin, offset});
      add(chunk, offset);
      found = true;
      range.begin = offset += chunk.size_bytes;
      continue;
    }
    // A bounded log's free room may still hold what was there.
    if (!is_live_ && !is_bounded_ && is_whole && !first_stray_offset_ && !is_unused(file_, offset))
      first_stray_offset_ = offset;
    offset = next_block_with_data(file_, offset);
  }
  if (range.begin < range.end) unexplored_.push_back(range);
  return found;
}

void ChunkIndex::add(const format::ChunkHeader& chunk, uint64_t offset) {
  const auto [entry, is_new] = stream_by_serials_.try_emplace({chunk.process, chunk.stream}, streams_.size());
  StreamChunks& stream = is_new ? streams_.emplace_back() : streams_[entry->second];
  const auto next = is_bounded_
                        ? std::ranges::upper_bound(stream.chunks, chunk.sequence, {}, &ChunkPlace::sequence)
                        : std::ranges::upper_bound(stream.chunks, offset, {}, &ChunkPlace::offset);
  const auto place = stream.chunks.insert(next, {offset, chunk.size_bytes, chunk.sequence, chunk.stamp,
                                                 chunk.time_ns, chunk.continued == format::routine_chunk});
  stream.process = chunk.process;
  stream.serial = chunk.stream;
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

void ChunkIndex::describe(Life& life, uint64_t pid, uint64_t pid_namespace) const {
  life.is_described = true;
  if (pid > INT32_MAX) return;
  life.is_surely_ours = shares_our_pids(header_, pid_namespace);
  if (life.is_surely_ours || pid_namespace == 0) life.our_pid = static_cast<pid_t>(pid);
}

void ChunkIndex::look_for_gone_processes() {
  Chunk chunk;
  for (const StreamChunks& stream : streams_) {
    Life& life = lives_[stream.process];
    // A long command line puts the record in the second chunk.
    for (size_t i = 0; !life.is_described && i < std::min<size_t>(stream.chunks.size(), 2); ++i) {
      chunk.load(file_, stream.chunks[i]);
      const std::optional<format::Process> process = find_process_record({chunk.begin(), chunk.end()});
      if (process) describe(life, process->pid, process->pid_namespace);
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

bool ChunkIndex::is_surely_gone(uint32_t process) const {
  const auto life = lives_.find(process);
  return life != lives_.end() && life->second.is_gone && life->second.is_surely_ours;
}

uint64_t ChunkIndex::last_time_ns() const {
  Chunk chunk;
  uint64_t time_ns = checkpoint_ ? checkpoint_->origin().past_until_ns : 0;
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
  const uint64_t retired_count = checkpoint_ ? checkpoint_->head().retired_streams : 0;
  return size_bytes_ % block_bytes != 0 || streams_.size() + retired_count < header_.stream_count ||
         std::ranges::any_of(streams_, &StreamChunks::is_continued);
}

}  // namespace memlog
