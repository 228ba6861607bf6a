// Attaching the tracer to one running process, and detaching it again.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "launcher/attach/target.h"

namespace memlog::launcher {

/// What one attachment has left in a process, and in all that it forks.
struct Session {
  uint64_t number = 0;
  uintptr_t control = 0;     ///< The address of the tracer's patching::Control.
  uint64_t start_ticks = 0;  ///< No process that is older has it, but for the first.

  /// Whether the process has it. False also if its memory can't be read.
  [[nodiscard]] bool is_in(pid_t pid) const;
};

struct AttachRequest {
  pid_t pid;
  std::filesystem::path tracer;
  std::map<std::string, std::string> settings;
  int log;  ///< An empty file. The process gets this very opening of it.
};

/// Returns the socket on which the tracer asks for more patches. `session` is filled in as soon as there is
/// something to undo. Throws Obstacle.
Descriptor attach(const AttachRequest& request, Session& session);

/// Stops the tracer, undoes the patches and gives back all but the tracer's code, whichever launcher attached
/// and however far it got. Throws Obstacle.
void detach(pid_t pid);

/// The same for the process and all that it has forked meanwhile. It says what goes wrong.
void detach_all(pid_t pid, const Session& session);

}  // namespace memlog::launcher
