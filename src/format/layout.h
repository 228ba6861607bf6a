// The fixed parts of a log: one file header, then chunks. docs/log-format.md explains the whole.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "format/checksum.h"

namespace memlog::format {

static_assert(std::endian::native == std::endian::little, "logs are little-endian");

inline constexpr char banner_prefix[] = "memlog heap trace, format version ";
inline constexpr char banner[] = "memlog heap trace, format version 2. Read it with memlog-report.\n";
inline constexpr uint32_t version = 2;

/// The header fills the first block, and every chunk is a whole number of blocks.
inline constexpr uint32_t block_bytes = 4096;
inline constexpr uint32_t max_chunk_bytes = 1U << 20;
/// The tracer cuts longer scope names, pool tags and marks.
inline constexpr uint32_t max_name_bytes = 1024;
/// The tracer cuts longer paths and command lines.
inline constexpr uint32_t max_text_bytes = 4096;
inline constexpr uint32_t max_stack_frames = 1024;
/// Of a stack together with the frames beyond its cut, which deep stacks keep in order to share them.
inline constexpr uint32_t max_path_frames = 4 * max_stack_frames;

/// Why events are missing from a log. FileHeader::losses is a set of these bits.
enum Loss : uint32_t {
  loss_size_guard = 1U << 0,        ///< MEMLOG_MAX_SIZE, or its default, was reached.
  loss_disk_full = 1U << 1,         ///< No room on the disk, or over quota.
  loss_file_size_limit = 1U << 2,   ///< RLIMIT_FSIZE was reached.
  loss_file_unreachable = 1U << 3,  ///< The descriptor was lost and the log could not be opened again.
  loss_no_memory = 1U << 4,         ///< The tracer could not map memory.
  loss_file_removed = 1U << 5,      ///< The log was deleted, replaced or truncated during the run.
  loss_write_failed = 1U << 6,      ///< Any other I/O error.
  loss_nested_too_deep = 1U << 7,   ///< Signal handlers interrupted the tracer too many times over.
  loss_sandboxed = 1U << 8,         ///< The program forbade itself something that the tracer needs.
};

/// What order stamps count. Stamps order the events of one file and never measure time.
enum class StampSource : uint32_t { shared_counter = 0, cpu_clock = 1 };

/// The chunks of this process hold checkpoints, each as a stream of its own.
inline constexpr uint32_t checkpoint_process = UINT32_MAX;

/// Stored whole, once all its chunks are on the disk.
struct alignas(8) CheckpointName {
  uint32_t stream;
  uint32_t chunk_count;  ///< 0 if there is none.

  bool operator==(const CheckpointName&) const = default;
};

struct FileHeader {
  // Written once, before the file has its name.
  char banner[96];
  uint32_t version;
  uint32_t machine;  ///< ELF's e_machine.
  uint32_t page_bytes;
  StampSource stamp_source;
  uint64_t run_id;              ///< Equal in all files of one run.
  uint64_t start_realtime_ns;   ///< Time zero of the run, since 1970.
  uint64_t start_monotonic_ns;  ///< Time zero on CLOCK_MONOTONIC. Times in records count from it.
  uint64_t interval_ns;
  uint64_t sample_bytes;  ///< The mean gap between sampled allocations; 0 when all are recorded.
  uint64_t max_bytes;
  uint64_t file_setting_hash;  ///< Of MEMLOG_FILE: a descendant that names another file starts its own run.
  uint32_t creator_pid;
  uint32_t stack_depth;
  uint32_t follows_children;
  uint32_t checksum;  ///< Of everything above.

  // Changed atomically by every process of the run.
  alignas(64) uint64_t claimed_bytes;  ///< Where the next chunk will start.
  uint32_t process_count;              ///< Process serials handed out; they start at 1.
  uint32_t stream_count;               ///< Stream serials handed out; they start at 1.
  uint32_t thread_count;               ///< Thread serials handed out; they start at 1.
  uint32_t losses;
  uint64_t first_loss_ns;
  uint64_t keep_bytes;  ///< Not 0 if the launcher bounds the log's size. Its space is then used again.
  CheckpointName checkpoint;
  alignas(64) uint32_t sole_writer;  ///< The stream that may leave stamps out, or 0.
  alignas(64) uint64_t stamp_counter;

  [[nodiscard]] uint32_t expected_checksum() const {
    return checksum_of(this, offsetof(FileHeader, checksum));
  }
};
static_assert(sizeof(FileHeader) == 384);

/// Covers the first `record_bytes` of a chunk's records. More records may follow, unchecked.
struct alignas(8) Seal {
  uint32_t record_bytes;
  uint32_t checksum;
};

inline constexpr uint32_t chunk_magic = 0x4b'43'4c'4d;  // "MLCK"
/// Says that all of a chunk's records are routine. No checksum covers it, so it is no value that damage
/// gives.
inline constexpr uint32_t routine_chunk = 0x54'52'4c'4d;  // "MLRT"

/// A stream is a sequence of chunks with one writer at a time, all in one process. The ids of names and
/// the module map belong to the stream, and stack ids to a StackSet. Everything else restarts in each chunk.
struct ChunkHeader {
  uint32_t magic;  ///< Stored last: a chunk without it was claimed and never used.
  uint32_t size_bytes;
  uint32_t stream;
  uint32_t sequence;   ///< 0 for the stream's first chunk.
  uint32_t process;    ///< A serial: each fork and each exec takes a new one.
  uint32_t thread;     ///< The serial of the thread that writes as the chunk starts.
  uint64_t stamp;      ///< The stream's order stamp as the chunk starts.
  uint64_t time_ns;    ///< The stream's latest time as the chunk starts.
  uint32_t checksum;   ///< Of everything above.
  uint32_t continued;  ///< 1 or `routine_chunk`, once the stream's next chunk exists.
  Seal seal;           ///< Stored whole, when the chunk fills and when its thread or process ends.

  [[nodiscard]] uint32_t expected_checksum() const {
    return checksum_of(this, offsetof(ChunkHeader, checksum));
  }
};
static_assert(sizeof(ChunkHeader) == 56);

}  // namespace memlog::format
