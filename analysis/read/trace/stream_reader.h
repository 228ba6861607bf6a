// Decodes one stream, as far at a time as the merge allows. stream_reader.cpp has the chunks and the short
// records, general_records.cpp the meaning of all the others, and routine_chunks.cpp what need not be read.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "read/event_writer.h"
#include "read/snapshot_builder.h"
#include "read/trace/chunk_index.h"
#include "read/trace/definitions.h"
#include "read/trace/process_tracker.h"
#include "read/trace/script_frames.h"

namespace memlog {

/// What a pass found wrong with a log's chunks.
struct Damage {
  uint64_t chunks = 0;
  uint64_t first_offset = UINT64_MAX;
  uint64_t oversized_pool_objects = 0;

  void add(uint64_t offset, uint64_t count = 1) {
    chunks += count;
    first_offset = std::min(first_offset, offset);
  }
};

class StreamReader;

/// What the streams of one log share during a pass.
struct TracePass {
  const InputFile& file;
  const ChunkIndex& index;
  EventWriter& out;
  PerfMaps& perf_maps;
  ProcessTracker processes{index, out};
  Damage damage{};
  std::map<uint32_t, std::shared_ptr<DefinedStacks>> latest_stacks{};  ///< By process serial.
  std::map<uint32_t, ScriptFrames> scripts{};                          ///< By process serial.
  uint64_t time_limit_ns = 0;
  uint64_t next_time_ns = 0;         ///< The time that stopped a stream at the limit.
  uint64_t begun_bytes = 0;          ///< The sizes of the chunks that have been begun.
  uint64_t byte_limit = UINT64_MAX;  ///< Once they reach it, streams stop as at the time limit.
  /// The least StreamReader::routine_until of all streams but this one.
  std::function<uint64_t(const StreamReader&)> others_routine_until{};

  ScriptFrames& scripts_of(uint32_t serial) {
    return scripts.try_emplace(serial, out.interner(), perf_maps, serial, processes.process(serial).info)
        .first->second;
  }
};

class StreamReader {
 public:
  enum class Stop : uint8_t { at_stamp_limit, at_time_limit, at_end };

  StreamReader(const StreamChunks& stream, TracePass& pass);

  /// Writes the records with stamps up to `stamp_limit`.
  Stop read(uint64_t stamp_limit);
  /// No record to come has an earlier stamp.
  [[nodiscard]] uint64_t next_stamp() const {
    return has_ahead() ? ahead_stamps_[ahead_next_] : std::max(stamp_, awaited_stamp_);
  }
  /// Before this stamp the stream doesn't end, and has only routine records.
  uint64_t routine_until();
  /// Frees the chunk's bytes. Reading goes on from the same place.
  void release_chunk();

  /// Whether there are stamped events that are decoded and not written yet.
  [[nodiscard]] bool has_ahead() const { return ahead_next_ != ahead_count_; }
  /// Writes such events of two streams in order, until one has none left or both are past `stamp_limit`.
  static void interleave(StreamReader& first, StreamReader& second, uint64_t stamp_limit);

 private:
  friend class Handover;

  /// What became of a general record.
  enum class Outcome : uint8_t { done, too_late, malformed };

  bool find_record();
  void load_chunk();
  bool start_chunk(const ChunkPlace& place);
  /// After a checkpoint that stopped in the chunk of this number.
  void check_resumed_chunk(uint32_t sequence);
  void abandon_chunk();
  /// Between chunks, while the pass skims.
  void skip_routine_chunks();
  [[nodiscard]] uint64_t look_ahead() const;

  const uint8_t* decode_short(const uint8_t* at, format::HeapCoder& coder, Event& event);
  void write_unstamped();
  void decode_ahead(uint64_t stamp_limit);
  void write_ahead(uint64_t stamp_limit);

  /// Before the first event of a chunk or a thread. False at the time limit.
  bool get_ready();
  bool reach_time(uint64_t time_ns);

  /// False at the time limit.
  bool read_general();
  Outcome dispatch(uint8_t kind, RecordBody body);
  template <class Record>
  Outcome take(RecordBody body);
  template <class Record>
  void apply(const Record& record);
  void write(EventKind kind, uint64_t address = 0, uint64_t value = 0, SiteId site = SiteId::unknown);

  template <class Part>
  void add_to_snapshot(const Part& part);
  /// Writes what there is of one whose other records are lost.
  void cut_snapshot_off();

  const StreamChunks& stream_;
  TracePass& pass_;
  ProcessTracker::Process& process_;
  Definitions definitions_;
  std::optional<SnapshotBuilder> snapshot_;  // Between its first record and its last.
  uint64_t begun_bytes_at_snapshot_ = 0;

  Chunk chunk_;
  size_t chunk_number_ = 0;
  uint64_t next_sequence_ = 0;
  const uint8_t* at_ = nullptr;  // Null while the chunk isn't loaded.
  const uint8_t* end_ = nullptr;
  std::optional<size_t> position_;  // Where `at_` was then, unless the chunk is yet to be started.
  bool is_abandoned_ = false;

  format::HeapCoder coder_;
  uint64_t stamp_;
  uint64_t awaited_stamp_ = 0;  // Of the next record, if its stack was unknown when it was looked at.
  uint64_t routine_until_ = 0;
  uint64_t time_ns_ = 0;
  uint64_t thread_serial_ = 0;
  ThreadId thread_{};
  NameId scope_ = NameId::none;
  bool is_stamped_ = false;
  bool is_ready_ = false;
  bool was_ever_ready_ = false;

  // Stamped records are decoded a few dozen at a time, so that the merge is a loop over plain arrays.
  static constexpr size_t ahead_room = 64;
  size_t ahead_next_ = 0;
  size_t ahead_count_ = 0;
  std::array<uint64_t, ahead_room> ahead_stamps_{};
  std::array<Event, ahead_room> ahead_;
};

}  // namespace memlog
