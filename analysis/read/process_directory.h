// Finds a process by its pid among all the logs of a pass: with %p, a parent and its child are in two files.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace memlog {

struct TrackedProcess;

struct ProcessDirectory {
  /// By run and pid: the latest of each log and pid namespace, oldest first.
  using Pids = std::map<std::pair<uint64_t, uint32_t>, std::vector<TrackedProcess*>>;

  Pids by_pid;
  /// Those whose parents are in another namespace, by what the parents call them.
  Pids by_outer_pid;
  /// The process whose records ran out last.
  const TrackedProcess* last_to_finish = nullptr;
};

}  // namespace memlog
