#include "keep/log_space.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>

#include "read/trace/checkpoint.h"
#include "read/trace/chunk_index.h"

namespace memlog::keep {
namespace {

using format::block_bytes;
using format::Room;
using format::Spare;

constexpr size_t most_contents_bytes = (256 << 10) - sizeof(format::ChunkHeader);
/// A writer that starts a chunk waits for the file system to finish one such hole.
constexpr uint64_t most_hole_bytes = 1 << 20;

uint64_t in_whole_blocks(uint64_t size_bytes) {
  return (size_bytes + block_bytes - 1) / block_bytes * block_bytes;
}

uint64_t offered_bytes(format::Board& board) {
  uint64_t size_bytes = 0;
  for (uint64_t& spare : board.spares)
    size_bytes += Spare::room_in(std::atomic_ref(spare).load()).size_bytes();
  return size_bytes;
}

}  // namespace

LogSpace::LogSpace(const InputFile& log, uint64_t keep_bytes)
    : log_(log), file_(open(log.path().c_str(), O_RDWR | O_CLOEXEC | O_NOCTTY)) {
  struct stat status {};
  if (!file_.is_open() || fstat(file_.number(), &status) != 0) fail_on_errno(log.path());
  if (FileIdentity(status.st_dev, status.st_ino) != log.identity()) fail_on(log.path(), "it was replaced");
  void* first_block = mmap(nullptr, block_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.number(), 0);
  if (first_block == MAP_FAILED) fail_on_errno(log.path());
  header_ = static_cast<format::FileHeader*>(first_block);
  board_ = reinterpret_cast<format::Board*>(static_cast<char*>(first_block) + format::board_offset);
  if (std::atomic_ref(header_->keep_bytes).exchange(keep_bytes) == 0) return;

  // What an earlier launcher had free can't be told from a chunk that is just being started.
  find_folded_chunks();
  const ChunkIndex index(log_, ChunkIndex::Role::keeper);
  if (index.checkpoint()) checkpoint_bytes_ = index.checkpoint()->contents().size_bytes();
  uint64_t chunks_bytes = 0;
  for (const StreamChunks& stream : index.streams()) {
    for (const ChunkPlace& chunk : stream.chunks) chunks_bytes += chunk.size_bytes;
  }
  idle_bytes_ += detail_bytes() - std::min(detail_bytes(), chunks_bytes);
}

LogSpace::~LogSpace() { munmap(header_, block_bytes); }

uint64_t LogSpace::detail_bytes() const {
  const uint64_t other_bytes = offered_bytes(*board_) + idle_bytes_ + checkpoint_bytes_;
  const uint64_t claimed_bytes = std::atomic_ref(header_->claimed_bytes).load();
  return claimed_bytes - std::min(claimed_bytes, other_bytes);
}

bool LogSpace::is_deleted() const {
  struct stat status {};
  return fstat(file_.number(), &status) != 0 || status.st_nlink == 0;
}

format::CheckpointName LogSpace::write(std::string_view contents) {
  // Not a count: an attempt that failed may have left chunks with the next number.
  format::CheckpointName name{static_cast<uint32_t>(std::chrono::steady_clock::now().time_since_epoch() /
                                                    std::chrono::microseconds(1)),
                              0};
  if (name.stream == header_->checkpoint.stream) ++name.stream;
  for (std::string chunk; !contents.empty(); ++name.chunk_count) {
    const std::string_view part = contents.substr(0, most_contents_bytes);
    contents.remove_prefix(part.size());
    format::ChunkHeader header{};
    header.magic = format::chunk_magic;
    header.size_bytes = static_cast<uint32_t>(in_whole_blocks(sizeof header + part.size()));
    header.stream = name.stream;
    header.sequence = name.chunk_count;
    header.process = format::checkpoint_process;
    header.checksum = header.expected_checksum();
    header.seal = {static_cast<uint32_t>(part.size()), format::checksum_of(part.data(), part.size())};
    chunk.assign(reinterpret_cast<const char*>(&header), sizeof header)
        .append(part)
        .resize(header.size_bytes);

    offer();
    // MEMLOG_MAX_SIZE stops the program's events. This is what makes room for them.
    const Room room = format::claim_room(*header_, *board_, UINT64_MAX, chunk.size(), block_bytes);
    const iovec bytes{chunk.data(), chunk.size()};
    // Syncing the whole file would write out all the chunks that are about to go.
    errno = ENOSPC;
    if (pwritev2(file_.number(), &bytes, 1, static_cast<off_t>(room.begin), RWF_DSYNC) != std::ssize(chunk)) {
      const int cause = errno;
      idle_bytes_ += room.size_bytes();
      wipe({room});
      errno = cause;
      fail_on_errno(log_.path());
    }
  }
  return name;
}

void LogSpace::replace_checkpoint(std::string_view contents) {
  try {
    std::atomic_ref(header_->checkpoint).store(write(contents));
    if (msync(header_, block_bytes, MS_SYNC) != 0) fail_on_errno(log_.path());
  } catch (const std::exception&) {
    find_folded_chunks();
    throw;
  }
  checkpoint_bytes_ = in_whole_blocks(contents.size());
  find_folded_chunks();
  tidy();
}

/// As the next reader will see them, which also proves that the checkpoint can be read.
void LogSpace::find_folded_chunks() {
  const ChunkIndex index(log_, ChunkIndex::Role::keeper);
  if (index.has_lost_checkpoint()) fail_on(log_.path(), "its checkpoint is damaged");
  for (const Room& room : std::exchange(folded_, {})) idle_bytes_ -= room.size_bytes();
  for (const auto& [offset, chunk] : index.folded_chunks()) {
    if (!chunk.is_left) continue;
    folded_.push_back({offset, offset + chunk.size_bytes});
    idle_bytes_ += chunk.size_bytes;
  }
}

void LogSpace::tidy() {
  std::vector<Room> neighbours;
  const size_t folded_count = folded_.size();
  for (const Room& room : std::exchange(folded_, {})) {
    if (log_.is_held(room.begin, room.end)) {
      folded_.push_back(room);
      continue;
    }
    const bool is_next = !neighbours.empty() && neighbours.back().end == room.begin &&
                         room.end - neighbours.front().begin <= most_hole_bytes;
    if (!is_next) wipe(std::exchange(neighbours, {}));
    neighbours.push_back(room);
  }
  wipe(neighbours);
  // What is left of the spares may join up with what has become free.
  if (folded_.size() != folded_count) {
    for (const auto& [begin, end] : free_) punch_again({begin, end});
    for (uint64_t& spare : board_->spares) {
      const Room left = Spare::room_in(std::atomic_ref(spare).exchange(0));
      idle_bytes_ += left.size_bytes();
      punch_again(left);
      add_free(left);
    }
  }
  offer();
}

bool LogSpace::punch(Room room) const {
  return fallocate(file_.number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(room.begin),
                   static_cast<off_t>(room.size_bytes())) == 0;
}

/// A store to a chunk gives disk blocks to all of its large page in the cache, and so to holes beside it.
void LogSpace::punch_again(Room room) const {
  while ((room.begin = log_.next_data(room.begin)) < room.end) {
    const Room part{room.begin, std::min(room.end, room.begin + most_hole_bytes)};
    if (!punch(part)) return;
    room.begin = part.end;
  }
}

void LogSpace::wipe(const std::vector<Room>& neighbours) {
  if (neighbours.empty()) return;
  const Room all{neighbours.front().begin, neighbours.back().end};
  const bool is_hole = punch(all);
  // Where there are no holes, the room is used again all the same. It must only not look like a chunk.
  for (const Room& room : neighbours) {
    constexpr format::ChunkHeader none{};
    if (is_hole || pwrite(file_.number(), &none, sizeof none, static_cast<off_t>(room.begin)) == sizeof none)
      add_free(room);
  }
}

void LogSpace::add_free(Room room) {
  if (room.size_bytes() == 0) return;
  if (const auto next = free_.extract(room.end)) room.end = next.mapped();
  const auto after = free_.lower_bound(room.begin);
  if (after != free_.begin() && std::prev(after)->second == room.begin) {
    std::prev(after)->second = room.end;
  } else {
    free_.emplace_hint(after, room.begin, room.end);
  }
}

void LogSpace::offer() {
  for (uint64_t& place : board_->spares) {
    const std::atomic_ref spare(place);
    if (free_.empty() || Spare::room_in(spare.load()).size_bytes() != 0) continue;
    const auto largest =
        std::ranges::max_element(free_, {}, [](const auto& room) { return room.second - room.first; });
    const auto [begin, end] = *largest;
    const Room room{begin, std::min(end, begin + Spare::most_blocks * block_bytes)};
    free_.erase(largest);
    add_free({room.end, end});
    idle_bytes_ -= room.size_bytes();
    spare.store(Spare::word_of(room));
  }
}

}  // namespace memlog::keep
