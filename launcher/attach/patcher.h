// The process that patches allocators for a command and all that it starts.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>

#include "read/input_file.h"

namespace memlog::launcher {

/// A process of its own, so that the launcher is never busy when a signal is to be passed on. If it can't
/// start, the tracer warns of such allocators, as it does without a launcher.
class Patcher {
 public:
  /// Before the command starts. Requests wait until `start`.
  Patcher();
  ~Patcher();
  Patcher(const Patcher&) = delete;
  Patcher& operator=(const Patcher&) = delete;

  /// Tells the command's tracer where to ask.
  void offer_in(std::map<std::string, std::string>& variables) const;
  /// Call with all signals blocked.
  void start();

 private:
  Descriptor socket_;
  uint64_t secret_ = 0;
  std::string setting_;
  pid_t pid_ = -1;
};

}  // namespace memlog::launcher
