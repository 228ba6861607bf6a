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

  [[nodiscard]] uint64_t started_ns() const { return started_ns_; }

  /// Where the log of process `pid` belongs.
  [[nodiscard]] std::string path_for(pid_t pid) const;
  /// For a run whose one log the launcher has made itself. Any pid then finds it.
  void adopt(const std::string& path);

  struct Found {
    std::string first;                 ///< The log of the first process: the only one, without `%p`.
    std::vector<std::string> to_read;  ///< All of them, for memlog-report's command line.
    bool is_diverted = false;          ///< Another run had the path.
  };

  /// The logs of the run that began in process `pid`. Empty if the tracer never started.
  [[nodiscard]] std::optional<Found> find(pid_t pid) const;

  struct First {
    std::string path;
    uint64_t run_id;
  };
  /// Only the first of those.
  [[nodiscard]] std::optional<First> find_first(pid_t pid) const;
  /// Whether each process has a log of its own.
  [[nodiscard]] bool is_per_process() const;
  /// The files whose names the run's logs could have.
  [[nodiscard]] std::vector<std::string> candidates() const;

 private:
  [[nodiscard]] std::optional<uint64_t> run_begun_in(const std::string& path, pid_t pid) const;

  std::optional<First> adopted_;
  std::string file_;
  std::string setting_;
  uint64_t started_ns_;  ///< On CLOCK_MONOTONIC.
};

/// For a run that has left no log: moves those of earlier, finished runs out of its place, where they would
/// be taken for this one's, and says so. `file` is as MEMLOG_FILE takes it. A log begun since `started_ns`
/// stays.
void set_aside_earlier_log(const std::string& file, uint64_t started_ns = UINT64_MAX);

}  // namespace memlog::launcher
