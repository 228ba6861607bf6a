// Writes synthetic logs, so that a test can state exactly what happened:
//
//   LogBuilder log;
//   auto& main = log.start_process({.pid = 41, .command = {"./prog"}});
//   main.scope("parser").allocate(0x1000, 64);
//   log.set_time(20ms);
//   main.free(0x1000).exit();
//   Analysis analysis({log.file()});
//
// Events are ordered as the calls are, across all threads and processes.
#pragma once

#include <chrono>
#include <deque>
#include <filesystem>
#include <string>
#include <vector>

#include "format/heap_events.h"
#include "format/layout.h"
#include "format/record_coding.h"
#include "format/records.h"

namespace memlog::test {

struct ProcessSpec {
  uint32_t pid = 100;
  uint32_t parent_pid = 1;
  bool forked = false;
  std::vector<std::string> command = {"./prog"};
  std::string allocator = "glibc";
};

class LogBuilder;

/// One thread's stream. Ids of stacks and names belong to the thread that defined them.
class ThreadLog {
 public:
  ThreadLog(LogBuilder& log, uint32_t process);

  ThreadLog& allocate(uint64_t address, uint64_t size_bytes, uint32_t stack = 0);
  ThreadLog& free(uint64_t address);
  /// Sets the scope path of what follows, such as `parser/lexer`. An empty one leaves all scopes.
  ThreadLog& scope(std::string_view path);
  ThreadLog& mark(std::string_view text) { return record(format::Mark{text}); }
  ThreadLog& exit() { return record(format::Exit{}); }

  /// Defines a stack of return addresses, innermost first. Record its format::Module before it.
  uint32_t stack(const std::vector<uint64_t>& frames);
  /// Defines a name, for a pool tag or a span.
  uint32_t name(std::string_view text, uint32_t parent = 0);

  /// Appends any record of format/records.h. To time a span, use LogBuilder::set_time and a `step_ns` of 0.
  template <class Record>
  ThreadLog& record(const Record& record) {
    return raw(encoded(record));
  }
  /// Appends bytes as they are.
  ThreadLog& raw(std::string_view bytes);

  /// Another thread of the same process.
  ThreadLog& start_thread(uint32_t tid, std::string_view name);
  /// Ends the chunk early.
  ThreadLog& start_chunk();

  template <class Record>
  static std::string encoded(const Record& record) {
    const size_t body_bytes = format::body_bytes(record);
    std::string bytes(format::record_bytes(body_bytes), static_cast<char>(Record::kind));
    format::put_body(reinterpret_cast<uint8_t*>(bytes.data()) + 1, record, body_bytes);
    return bytes;
  }

 private:
  void begin_record(size_t size_bytes);
  void put_short(uint8_t* start, uint8_t* end);
  void append(std::string_view bytes);

  LogBuilder& log_;
  format::ChunkHeader next_{};  // The stream's running state, which its next chunk starts from.
  size_t chunk_ = SIZE_MAX;
  format::HeapCoder coder_;
  std::vector<uint64_t> previous_frames_;
  uint32_t stack_count_ = 0;
  uint32_t name_count_ = 0;
  uint32_t scope_ = 0;
};

struct LogStyle {
  uint32_t chunk_bytes = format::block_bytes;
  /// Ends each short record with a stamp, as busy threads do, instead of stamping each change of thread.
  bool stamps_every_event = false;
  /// Whether each stream's last chunk is sealed, which it isn't after a kill.
  bool seals_last_chunks = true;
  bool marks_routine_chunks = false;
};

class LogBuilder {
 public:
  explicit LogBuilder(LogStyle style = {});
  LogBuilder(const LogBuilder&) = delete;
  LogBuilder& operator=(const LogBuilder&) = delete;
  ~LogBuilder();

  /// For `sample_bytes`, `losses`, `run_id` and the like. Each builder starts as a run of its own.
  format::FileHeader& header() { return header_; }

  /// Returns the new process's first thread.
  ThreadLog& start_process(const ProcessSpec& spec = {});
  /// The time of all that follows.
  void set_time(std::chrono::nanoseconds time) { time_ns_ = static_cast<uint64_t>(time.count()); }

  /// The log so far. Building may go on afterwards.
  [[nodiscard]] std::string bytes() const;
  void write(const std::filesystem::path& path) const;
  /// Writes the log to a temporary file, always the same one, which goes when the builder does.
  std::filesystem::path file();

 private:
  friend class ThreadLog;
  struct Chunk {
    format::ChunkHeader header;
    std::string records;
    bool is_routine = true;
  };

  LogStyle style_;
  format::FileHeader header_{};
  std::deque<ThreadLog> threads_;
  std::vector<Chunk> chunks_;
  uint64_t time_ns_ = 0;
  uint64_t stamp_ = 0;
  const ThreadLog* last_writer_ = nullptr;
  std::filesystem::path folder_;
};

}  // namespace memlog::test
