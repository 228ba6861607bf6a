// Finds the programs that ran untraced. A tracer logs those that its process starts through the C library,
// but not those started by raw system calls, as Go's are.
#pragma once

#include <map>
#include <vector>

#include "launcher/watch/processes.h"

namespace memlog::launcher {

/// Sets the programs that /proc shows under each pid against those that have described themselves in a log.
/// Every pid is the one that the process knows itself by.
class Descendants {
 public:
  struct Untraced {
    NamespacedPid pid;
    pid_t parent = 0;
    std::string name;
    uint32_t traced_count = 0;  ///< Of that pid's programs.
  };

  /// Takes the pid that /proc shows the command under, or 0.
  explicit Descendants(pid_t command) : command_(command) {}

  void look();
  void note_traced_program(pid_t pid) { ++counts_[pid].traced; }
  /// Of the processes that were gone at the last look, each once. Call it after noting the latest programs.
  std::vector<Untraced> take_untraced();
  /// Counts all processes as gone.
  void finish();

 private:
  struct Process {
    bool is_descendant = false;
    uint64_t code_end = 0;  ///< Tells its programs apart. 0 while it runs its parent's.
    bool may_lack_tracer = false;
    Untraced description{};
  };
  struct Counts {
    uint32_t seen = 0;
    uint32_t traced = 0;
  };

  const Process& meet(pid_t pid_in_proc);
  void note_program(pid_t pid_in_proc, Process& process, const ProcessState& state);

  pid_t command_;
  bool has_looked_ = false;
  std::map<pid_t, Process> processes_;  ///< By their pids in /proc.
  std::vector<Untraced> gone_;
  std::map<pid_t, Counts> counts_;
};

}  // namespace memlog::launcher
