// The watcher's own stream in a log that the tracer is writing.
#pragma once

#include <span>

#include "format/board.h"
#include "format/record_coding.h"
#include "format/records.h"

namespace memlog::launcher {

/// Keeps to the tracer's protocol for chunks and for order, which preload/log/writer.h explains.
class LogStream {
 public:
  /// All three must outlast it.
  LogStream(int descriptor, format::FileHeader& header, format::Board& board)
      : descriptor_(descriptor), header_(header), board_(board) {}
  ~LogStream();
  LogStream(const LogStream&) = delete;
  LogStream& operator=(const LogStream&) = delete;

  /// With the present time and stamp. Once the log has lost events, or has no room, it writes nothing.
  template <class Record>
  void write(const Record& record) {
    const size_t room_bytes = format::small_record_room_bytes<format::Stamp> +
                              format::small_record_room_bytes<format::Time> + 1 + format::max_varint_bytes +
                              format::body_bytes(record);
    if (!reserve(room_bytes)) return;
    mark();
    put(record);
  }

  [[nodiscard]] bool is_empty() const { return chunk_ == nullptr; }

 private:
  template <class Record>
  void put(const Record& record) {
    commit(Record::kind, format::put_body(cursor_ + 1, record, format::body_bytes(record)));
  }
  void commit(uint8_t kind, uint8_t* end);
  void mark();
  bool reserve(size_t size_bytes);
  bool start_chunk();
  void seal();

  int descriptor_;
  format::FileHeader& header_;
  format::Board& board_;
  const uint64_t run_id_ = header_.run_id;
  std::span<uint8_t> pages_;  ///< The mapping that holds the chunk.
  format::ChunkHeader* chunk_ = nullptr;
  uint8_t* cursor_ = nullptr;
  uint32_t stream_ = 0;
  uint32_t chunk_count_ = 0;
  uint64_t stamp_ = 0;
  uint64_t time_ns_ = 0;
  bool has_failed_ = false;
};

}  // namespace memlog::launcher
