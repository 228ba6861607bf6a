// The log of a process that is attached to. The launcher makes it, as the process may have no right to.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

#include "read/input_file.h"

namespace memlog::launcher {

/// It has a hidden name until it is placed, so a refusal leaves an earlier log as it was. It is locked as a
/// run's log is, for as long as this lives.
class AttachedLog {
 public:
  /// Throws Failure.
  explicit AttachedLog(std::filesystem::path path);
  ~AttachedLog();
  AttachedLog(const AttachedLog&) = delete;
  AttachedLog& operator=(const AttachedLog&) = delete;

  /// An opening that has no lock, for the process: by that its tracer can tell when the launcher has died.
  [[nodiscard]] Descriptor open_again() const;

  /// Returns where it is now: beside the path, if another run is still writing there. Throws Failure.
  std::filesystem::path place(pid_t pid);

 private:
  std::filesystem::path path_;
  std::filesystem::path hidden_;
  Descriptor file_;
};

struct LiveLog {
  Descriptor file;
  std::string path;  ///< As the process knows it.

  [[nodiscard]] bool is_being_written() const;
};

/// The log that the process is being traced into, if it is.
std::optional<LiveLog> live_log_of(pid_t pid);

}  // namespace memlog::launcher
