// Where a run is to write, and which files it wrote.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace memlog::launcher {

/// Logs are told by their headers, not their names: the path may hold an earlier run's log, or that of a run
/// that is still going on, in which case ours is beside it.
class RunLogs {
 public:
  /// Call before the run starts. `file` is as MEMLOG_FILE takes it. Throws Failure if no log can be made
  /// there.
  explicit RunLogs(const std::string& file);

  /// For MEMLOG_FILE. It is absolute, as the command may change its folder.
  [[nodiscard]] const std::string& setting() const { return setting_; }

  struct Found {
    std::string first;                 ///< The log of the first process: the only one, without `%p`.
    std::vector<std::string> to_read;  ///< All of them, for memlog-report's command line.
    bool is_diverted = false;          ///< Another run had the path.
  };

  /// The logs of the run that began in process `pid`. Empty if the tracer never started.
  [[nodiscard]] std::optional<Found> find(pid_t pid) const;

 private:
  std::string file_;
  std::string setting_;
  uint64_t started_ns_;  ///< On CLOCK_MONOTONIC.
};

}  // namespace memlog::launcher
