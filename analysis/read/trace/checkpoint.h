// What a log of bounded size has in place of its old chunks. Joined, its own chunks are a packed container
// (packed/container.h) that holds a head, a preface, the events of the folded past, and the reader's state.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "format/layout.h"
#include "read/event_writer.h"
#include "read/trace/archive.h"

namespace memlog {

/// Where a stream goes on. Streams that aren't listed begin after the checkpoint.
struct StreamStart {
  uint32_t process = 0;
  uint32_t stream = 0;
  uint32_t sequence = 0;
  bool is_retired =
      false;  ///< All its chunks are folded. It is listed for as long as some may be in the file.
  uint32_t pid = 0;
  uint32_t pid_namespace = 0;
};

struct CheckpointHead {
  std::vector<StreamStart> streams;
  uint64_t retired_streams = 0;  ///< So far.
  uint64_t omitted_notes = 0;    ///< Marks and pauses that there was no room for.
};

using LoggedFunctions = decltype(EmbeddedSymbols::functions);

class Checkpoint {
 public:
  /// Throws packed::Unreadable and Error.
  Checkpoint(const InputFile& log, format::CheckpointName name);

  [[nodiscard]] const packed::PackedOrigin& origin() const { return origin_; }
  [[nodiscard]] const CheckpointHead& head() const { return head_; }
  [[nodiscard]] const InputFile& contents() const { return contents_; }

 private:
  InputFile contents_;
  packed::PackedOrigin origin_;
  CheckpointHead head_;
};

/// One pass over a checkpoint. Members throw packed::Unreadable and limits::Exceeded.
class CheckpointReader {
 public:
  CheckpointReader(const Checkpoint& checkpoint, EventWriter& out);

  /// As Source::read_until.
  std::optional<uint64_t> read_until(uint64_t limit_ns);
  /// After the events.
  Loader& state() { return loader_; }

 private:
  EventWriter& out_;
  packed::Decompressor in_;
  packed::Preface preface_;
  Loader loader_{in_, preface_};
  std::vector<bool> has_started_;
  uint64_t time_ns_ = 0;
  uint64_t address_ = 0;
};

class CheckpointWriter {
 public:
  /// `numbers` must outlast it.
  CheckpointWriter(const Renumbering& numbers, LoggedFunctions functions);

  void add(const Event& event);
  /// Ends the events.
  Saver& state();

  /// The catalog has the checkpoint's processes and threads.
  std::string finish(const packed::PackedOrigin& origin, CheckpointHead head, Catalog catalog,
                     const EmbeddedSymbols& symbols) &&;

 private:
  Saver saver_;
  uint64_t time_ns_ = 0;
  uint64_t address_ = 0;
};

}  // namespace memlog
