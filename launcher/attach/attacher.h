// The process that attaches, serves the tracer, and detaches.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <string>

#include "launcher/attach/attachment.h"

namespace memlog::launcher {

/// It is a process of its own, in a session of its own, so that whatever stops or kills the launcher finds no
/// thread of the target held. When the launcher has gone, it detaches.
class Attacher {
 public:
  /// Returns once the process is being traced. Call with all signals blocked. Throws Failure.
  Attacher(pid_t pid, const std::map<std::string, std::string>& settings, const std::filesystem::path& log);
  ~Attacher() { finish(); }
  Attacher(const Attacher&) = delete;
  Attacher& operator=(const Attacher&) = delete;

  [[nodiscard]] const std::filesystem::path& log() const { return log_; }
  /// Readable once it has detached by itself, as the process has ended or runs another program.
  [[nodiscard]] int descriptor() const { return socket_.number(); }

  /// Returns when nothing is attached any more.
  void finish();

 private:
  pid_t target_;
  pid_t pid_ = -1;
  Descriptor socket_;
  Session session_;
  std::filesystem::path log_;
};

}  // namespace memlog::launcher
