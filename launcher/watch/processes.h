// Asking the kernel about other processes. Nothing here signals or stops one, or keeps /proc busy.
#pragma once

#include <sys/types.h>

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "read/input_file.h"

namespace memlog::launcher {

/// Closes `descriptor` if it is one of the last that we may have, which reading /proc needs.
Descriptor kept_if_spare(int descriptor);

/// A process as it knows itself.
struct NamespacedPid {
  uint32_t pid_namespace = 0;  ///< 0 if unknown.
  pid_t pid = 0;
  auto operator<=>(const NamespacedPid&) const = default;
};

struct Residence {
  uint64_t size_bytes = 0;
  uint64_t peak_bytes = 0;
  uint64_t anonymous_bytes = 0;
  bool operator==(const Residence&) const = default;
};

struct Proportion {
  uint64_t rss_bytes = 0;
  uint64_t pss_bytes = 0;  ///< Each page is divided among the processes that have it.
};

/// All zero for a process that is gone.
struct ProcessState {
  static constexpr uint64_t hidden = 1;

  std::string name;
  pid_t parent = 0;
  bool has_run_exec = false;  ///< Since it was forked.
  uint64_t code_end = 0;      ///< 0 without memory, and `hidden` if we may not know.
};

// These take and give the pids of /proc, which may be an outer namespace's.
/// In ascending order.
std::vector<pid_t> pids_in_proc();
ProcessState state_of(pid_t pid_in_proc);
NamespacedPid own_pid_of(pid_t pid_in_proc);
/// False also if its mappings can't be read to their end.
bool lacks_tracer(pid_t pid_in_proc);

class ProcessHandle {
 public:
  ProcessHandle(pid_t pid, pid_t pid_in_proc);

  /// Readable once the process has ended, and hung up once it has been waited for. -1 before Linux 5.3.
  [[nodiscard]] int descriptor() const { return pidfd_.number(); }
  [[nodiscard]] pid_t pid_in_proc() const { return pid_in_proc_; }
  /// Nothing once its memory is gone, or without /proc.
  [[nodiscard]] std::optional<Residence> residence() const;
  /// Costly: see pss_rounds.cpp. Also nothing if we may not look into the process.
  [[nodiscard]] std::optional<Proportion> proportion() const;
  /// Whether it has ended and been waited for.
  [[nodiscard]] bool is_gone() const;
  /// Known once it has been waited for, from Linux 6.15 on.
  [[nodiscard]] std::optional<int> wait_status() const;
  [[nodiscard]] bool will_tell_status() const;

 private:
  pid_t pid_;
  pid_t pid_in_proc_;  ///< /proc may be an outer namespace's. 0 if it doesn't show the process.
  Descriptor pidfd_;
};

/// Finds processes of the launcher's pid namespace and of those inside it.
class ProcessFinder {
 public:
  ProcessFinder();

  /// Nothing if it is of another namespace and isn't to be found: it may have ended, or be hidden from us.
  std::optional<ProcessHandle> find(NamespacedPid process);
  /// Processes may have begun since the last find.
  void forget() { listed_.reset(); }
  [[nodiscard]] uint32_t own_namespace() const { return own_namespace_; }

 private:
  using Listing = std::map<NamespacedPid, std::pair<pid_t, pid_t>>;
  [[nodiscard]] Listing list_proc() const;

  uint32_t own_namespace_;
  size_t depth_;  ///< How many pids /proc shows of the launcher: 1 if it is our namespace's, 0 without it.
  std::optional<Listing> listed_;
};

}  // namespace memlog::launcher
