// Which chunks a log holds, stream by stream, and how far a pass may read one that is still being written.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "read/trace/chunk.h"

namespace memlog {

class Checkpoint;
struct StreamStart;

struct StreamChunks {
  uint32_t process = 0;
  uint32_t serial = 0;
  uint64_t first_stamp = 0;
  std::vector<ChunkPlace> chunks;  ///< In the stream's order.
  bool is_continued = false;       ///< The last chunk says that there is another.
  /// While the log is being written: how far the chunk at `tail_offset` had got at the latest look.
  ChunkEnd tail{};
  uint64_t tail_offset = 0;
};

/// A chunk that the checkpoint has made needless.
struct FoldedChunk {
  uint32_t process;
  uint32_t stream;
  uint32_t size_bytes;
  bool is_left;  ///< Its writer won't touch it again.
};

class ChunkIndex {
 public:
  /// A reader of a bounded log holds the chunks that it has found, so that they outlast later folds. Its
  /// keeper holds none, and takes it for live: it must never decide that no more will be written.
  enum class Role : uint8_t { reader, keeper };

  /// Throws Error if the format is newer than this reader.
  explicit ChunkIndex(const InputFile& file, Role role = Role::reader);
  ~ChunkIndex();

  /// Takes in what has been written since.
  void refresh();

  /// All zero if the header is cut off or damaged.
  [[nodiscard]] const format::FileHeader& header() const { return header_; }
  [[nodiscard]] bool has_header() const { return header_.version != 0; }
  /// Streams keep their indexes and their addresses as the log grows.
  [[nodiscard]] const std::deque<StreamChunks>& streams() const { return streams_; }
  [[nodiscard]] uint64_t last_time_ns() const;

  [[nodiscard]] std::optional<size_t> place_of(uint32_t process, uint32_t stream) const;
  /// How often it has been refreshed.
  [[nodiscard]] uint64_t look_count() const { return look_count_; }

  /// The one that the log had when it was opened, or null. The streams begin where that ends.
  [[nodiscard]] const Checkpoint* checkpoint() const { return checkpoint_.get(); }
  [[nodiscard]] bool has_lost_checkpoint() const { return checkpoint_name_.chunk_count != 0 && !checkpoint_; }
  /// Null unless the checkpoint lists the stream.
  [[nodiscard]] const StreamStart* start_of(uint32_t process, uint32_t stream) const;
  /// By offset.
  [[nodiscard]] const std::map<uint64_t, FoldedChunk>& folded_chunks() const { return folded_chunks_; }
  /// As LogSet's.
  [[nodiscard]] bool is_outdated();
  void let_go() const;

  [[nodiscard]] bool is_live() const { return is_live_; }
  /// Records with later stamps may depend on records that weren't written yet when their stream was seen.
  [[nodiscard]] uint64_t stamp_limit() const { return is_live_ ? stamp_limit_ : UINT64_MAX; }
  /// Whether all that the process will ever write is within reach, provided that it has logged its end.
  [[nodiscard]] bool is_gone(uint32_t process) const;

  /// The same, on the kernel's word.
  [[nodiscard]] bool is_surely_gone(uint32_t process) const;

  [[nodiscard]] uint64_t size_bytes() const { return size_bytes_; }
  [[nodiscard]] bool is_cut_off() const;
  /// The first block that is neither part of a chunk nor unused.
  [[nodiscard]] std::optional<uint64_t> first_stray_offset() const { return first_stray_offset_; }

 private:
  struct Range {
    uint64_t begin;
    uint64_t end;
  };
  struct Life {
    bool is_described = false;
    pid_t our_pid = 0;  ///< 0 if its pid is known to mean something else to us.
    bool is_surely_ours = false;
    bool is_gone = false;
    uint64_t last_time_ns = 0;
  };

  void read_header();
  void open_checkpoint();
  [[nodiscard]] bool holds_chunks() const { return is_bounded_ && role_ == Role::reader; }
  void find_chunks();
  [[nodiscard]] bool has_gap() const;
  /// Returns false if a stream needs the chunk.
  bool set_aside(const format::ChunkHeader& chunk, uint64_t offset);
  void describe(Life& life, uint64_t pid, uint64_t pid_namespace) const;
  /// Returns whether there were any, and keeps the rest of the range for the next look.
  bool find_chunks_in(Range range);
  void add(const format::ChunkHeader& chunk, uint64_t offset);
  /// Returns the latest stamp.
  uint64_t look_at_tails();
  void look_for_gone_processes();

  const InputFile& file_;
  Role role_;
  format::FileHeader header_{};
  bool is_bounded_ = false;  ///< As it was opened.
  format::CheckpointName checkpoint_name_{};
  std::unique_ptr<Checkpoint> checkpoint_;
  std::map<std::pair<uint32_t, uint32_t>, const StreamStart*> starts_;
  std::map<uint64_t, FoldedChunk> folded_chunks_;
  uint64_t look_count_ = 0;
  uint64_t size_bytes_ = 0;
  uint64_t chunks_end_ = format::block_bytes;
  std::deque<StreamChunks> streams_;
  std::map<std::pair<uint32_t, uint32_t>, size_t> stream_by_serials_;
  std::vector<Range> unexplored_{{format::block_bytes, UINT64_MAX}};
  std::optional<uint64_t> first_stray_offset_;
  bool is_live_ = true;
  uint64_t stamp_limit_ = 0;
  uint64_t latest_time_ns_ = 0;
  std::map<uint32_t, Life> lives_;
};

}  // namespace memlog
