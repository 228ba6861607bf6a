// What a pass has learnt so far of one program that one process ran.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/catalog.h"
#include "read/trace/chunk_index.h"

namespace memlog {

struct TrackedProcess {
  const ChunkIndex* log = nullptr;
  uint32_t serial = 0;
  std::optional<ProcessId> id;
  ProcessInfo info;
  uint32_t outer_pid = 0;
  ThreadId first_thread{};
  std::map<uint64_t, ThreadId> threads;  ///< By serial.
  size_t unread_streams = 0;
  bool is_described = false;
  bool has_started = false;
  bool has_exited = false;
  bool was_given_up = false;            ///< The tracer couldn't see its heap, and so doesn't log its end.
  std::vector<std::string> execs;       ///< The paths of its own execs that haven't failed.
  TrackedProcess* successor = nullptr;  ///< The program that it ran next.

  /// What others have told of its end.
  enum class Death : uint8_t { untold, found_later, witnessed };
  Death death = Death::untold;
  bool was_waited_for = false;
  bool has_ended = false;   ///< Its process_end is written.
  bool is_retired = false;  ///< All its chunks are folded.

  /// These pass to its successor.
  struct Family {
    std::vector<TrackedProcess*>
        dependents;  ///< Children that asked to die with it, or its namespace's processes.
    std::vector<TrackedProcess*> shells;  ///< Children that began as `sh -c`, and may not be waited for yet.
    /// Children whose end it has not logged. It may have waited for them by a raw system call.
    size_t unaccounted_children = 0;
    bool dies_with_parent = false;
  } family;
  std::map<uint64_t, std::string> shell_commands;  ///< By format::Shell::key.

  struct Residence {
    uint64_t tracer_bytes = 0;
    uint64_t tracer_peak_bytes = 0;
    uint64_t most_bytes = 0;     ///< Of all that its events have told.
    uint64_t most_since_ns = 0;  ///< A higher peak would have come after this.
    /// A peak in the kernel's account that is no higher than this may be another program's.
    uint64_t foreign_peak_bytes = 0;
    bool has_last_peak = false;
    bool is_watched = false;
  } residence;

  [[nodiscard]] TrackedProcess& latest() {
    TrackedProcess* process = this;
    while (process->successor != nullptr) process = process->successor;
    return *process;
  }
};

}  // namespace memlog
