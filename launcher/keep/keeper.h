// --keep: folds a run's log as it is written, so that it stays within a size.
#pragma once

#include <cstdint>
#include <functional>

#include "launcher/run_logs.h"
#include "read/input_file.h"

namespace memlog::launcher {

/// The work is done in a process of its own, which the program never waits for. It stays for as long as the
/// log is written: a daemon outlives the launcher, and so do the children of a launcher that is killed.
class Keeper {
 public:
  /// Throws Failure if the logs can't be bounded. For before the run starts.
  static void check(const RunLogs& logs);

  /// Gives the log's path, which is empty until it exists.
  using FindLog = std::function<std::string()>;

  /// With no size it does nothing.
  Keeper(const FindLog& find_log, uint64_t keep_bytes);

  /// Returns when the log is within its size, or when someone who won't wait for that sends a signal.
  void finish();

 private:
  pid_t pid_ = -1;
  Descriptor socket_;
};

}  // namespace memlog::launcher
