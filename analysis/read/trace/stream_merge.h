// One pass over a log's streams, in the order of their stamps.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "read/trace/stream_reader.h"

namespace memlog {

class CheckpointReader;

/// The log's checkpoint comes first, if it has one.
class StreamMerge {
 public:
  StreamMerge(const InputFile& file, const ChunkIndex& index, EventWriter& out, PerfMaps& perf_maps);
  ~StreamMerge();

  /// Lines up the streams, at first and again each time that the index has been refreshed.
  void take_in_streams();
  /// As Source::read_until.
  std::optional<uint64_t> read_until(uint64_t limit_ns);
  /// Makes `read_until` return soon after the pass has begun chunks of this size in all.
  void stop_after(uint64_t size_bytes) { pass_.byte_limit = size_bytes; }

  [[nodiscard]] const TracePass& pass() const { return pass_; }

 private:
  friend class Handover;

  struct Turn {
    uint64_t stamp;
    size_t stream;
  };

  std::optional<uint64_t> read_checkpoint_until(uint64_t limit_ns);
  void sift_down(size_t place);
  /// The earliest stamp in the heap below `place`.
  [[nodiscard]] uint64_t earliest_below(size_t place) const;
  [[nodiscard]] uint64_t stamp_at(size_t place) const {
    return place < turns_.size() ? turns_[place].stamp : UINT64_MAX;
  }
  bool interleave_first_two();
  void finish_first();

  TracePass pass_;
  bool is_in_checkpoint_;
  std::unique_ptr<CheckpointReader> checkpoint_;
  /// A reader exists from its stream's first turn until the stream can have no more.
  std::vector<std::unique_ptr<StreamReader>> readers_;
  /// A binary heap, by hand: the standard one can't change a key in place, which is all that a turn does.
  std::vector<Turn> turns_;
};

}  // namespace memlog
