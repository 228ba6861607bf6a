// One chunk's records in memory, and the steps from one record to the next.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "format/heap_events.h"
#include "format/layout.h"
#include "format/records.h"
#include "read/input_file.h"

namespace memlog {

/// Where a chunk lies in its file.
struct ChunkPlace {
  uint64_t offset = 0;
  uint32_t size_bytes = 0;
  uint32_t sequence = 0;
  // These are from its header.
  uint64_t stamp = 0;
  uint64_t time_ns = 0;
  bool is_routine = false;
};

/// Whether a header is whole and makes sense.
bool is_valid(const format::ChunkHeader& chunk);

/// Where to look for a chunk after a block that starts none. UINT64_MAX or near it if only holes follow.
uint64_t next_block_with_data(const InputFile& file, uint64_t offset);

class Chunk {
 public:
  /// Reads as much of the chunk as the file holds.
  void load(const InputFile& file, const ChunkPlace& place);
  void release() { *this = {}; }

  [[nodiscard]] const format::ChunkHeader& header() const { return header_; }
  /// Zeros follow the records, so a decoder may move whole words.
  [[nodiscard]] const uint8_t* begin() const { return bytes_.data() + sizeof header_; }
  [[nodiscard]] const uint8_t* end() const { return begin() + record_bytes_; }

  /// Whether the seal shows damage. That of a chunk that is cut off can't be checked.
  [[nodiscard]] bool has_broken_seal() const;
  /// Whether a checksum vouches for the record at `at`.
  [[nodiscard]] bool is_sealed(const uint8_t* at) const;
  [[nodiscard]] bool is_cut_off() const { return is_cut_off_; }
  /// Whether there is more after the end of the records, `at`, than a kill could have left.
  [[nodiscard]] bool has_records_beyond(const uint8_t* at) const;

 private:
  format::ChunkHeader header_{};
  std::vector<uint8_t> bytes_;
  size_t record_bytes_ = 0;
  bool is_cut_off_ = false;
};

/// The body of the general record at `at`. Both are null if it doesn't end by `end`.
struct RecordBody {
  const uint8_t* begin = nullptr;
  const uint8_t* end = nullptr;
};
RecordBody body_of(const uint8_t* at, const uint8_t* end);

/// Where a chunk's whole records end, and its stream's state there.
struct ChunkEnd {
  size_t record_bytes = 0;
  uint64_t stamp = 0;
  uint64_t time_ns = 0;
};
ChunkEnd find_end(const Chunk& chunk);

/// It comes before a process's first event, so the search stops there. Its texts stay in `records`.
std::optional<format::Process> find_process_record(std::span<const uint8_t> records);

}  // namespace memlog
