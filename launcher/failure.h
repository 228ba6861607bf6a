// How the launcher speaks and gives up.
#pragma once

#include <cstdio>
#include <stdexcept>
#include <string>

#include "base/escape.h"

namespace memlog::launcher {

/// The statuses for a command that never ran. The last two are a shell's.
enum class Status : int { wrong_usage = 2, cannot_trace = 125, cannot_execute = 126, not_found = 127 };

struct Failure : std::runtime_error {
  Failure(Status exit_status, const std::string& message)
      : std::runtime_error(message), status(exit_status) {}
  Status status;
};

inline void say(const std::string& message) {
  std::fprintf(stderr, "memlog: %s\n", printable(message).c_str());
}

}  // namespace memlog::launcher
