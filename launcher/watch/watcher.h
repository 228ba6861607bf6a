// Watches a run from outside, and adds to its logs what the processes can't know of themselves: their RSS
// while they make no call, and how and when they ended.
#pragma once

#include "launcher/run_logs.h"
#include "launcher/supervisor.h"
#include "read/input_file.h"

namespace memlog::launcher {

/// The work is done in a process of its own. The command dies with the launcher, which therefore must not
/// touch a mapped log that someone may truncate, nor be busy when a signal is to be passed on.
///
/// If it can't start or can't go on, the logs are as they would be without the launcher.
class Watcher {
 public:
  /// Call with all signals blocked, once `command` has started. It is 0 for a run that was attached to.
  Watcher(const RunLogs& logs, pid_t command);
  ~Watcher();
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  /// Returns when the logs have the command's end.
  void finish(const Ended& command);

 private:
  pid_t pid_ = -1;
  Descriptor socket_;
};

}  // namespace memlog::launcher
