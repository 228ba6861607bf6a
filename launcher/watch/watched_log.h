// One file of a run that is going on: which processes have begun in it, and the watcher's stream.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "format/spare_room.h"
#include "launcher/watch/log_stream.h"
#include "launcher/watch/processes.h"
#include "read/input_file.h"

namespace memlog::launcher {

/// A process's own description of itself.
struct Arrival {
  uint32_t serial = 0;
  NamespacedPid pid;
  bool forked = false;
  bool attached = false;
};

/// It holds the run's lock, so that the log counts as being written until the watcher is done.
class WatchedLog {
 public:
  /// Null unless `path` is a log of that run, and can be written.
  static std::unique_ptr<WatchedLog> open(const std::string& path, uint64_t run_id);
  WatchedLog(Descriptor file, void* first_block);
  ~WatchedLog();
  WatchedLog(const WatchedLog&) = delete;
  WatchedLog& operator=(const WatchedLog&) = delete;

  /// Those since the last call, in the order in which they began. While there are none it makes no system
  /// call.
  std::vector<Arrival> take_arrivals();
  /// Whether a process has begun that is yet to describe itself.
  [[nodiscard]] bool awaits_arrivals() const { return !awaited_.empty(); }
  /// The notes that processes have left, or changed, since the last call.
  std::vector<format::Footprint> take_footprints();

  [[nodiscard]] const format::FileHeader& header() const { return header_; }
  LogStream& stream() { return *stream_; }

 private:
  struct Awaited {
    uint64_t earliest_offset;
    uint64_t since_ns;
    uint64_t deadline_ns;
  };

  /// What writers may have taken of the spares since the last call.
  std::vector<format::Room> take_used_spares();
  void find_arrivals(format::Room room, std::vector<Arrival>& arrivals);
  [[nodiscard]] std::optional<Arrival> arrival_in(const format::ChunkHeader& chunk, uint64_t offset) const;

  Descriptor file_;
  format::FileHeader& header_;
  format::Board& board_;
  std::optional<LogStream> stream_;
  uint32_t process_count_ = 0;
  uint64_t claimed_bytes_ =
      format::block_bytes;  ///< Processes past process_count_ have no chunk before this.
  std::map<uint32_t, Awaited> awaited_;
  format::Board seen_{};
};

}  // namespace memlog::launcher
