// The launcher's command line.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace memlog::launcher {

struct Options {
  std::vector<std::string> command;                  ///< Empty with `pid`.
  pid_t pid = 0;                                     ///< A running process to attach to, or 0.
  std::optional<std::chrono::nanoseconds> duration;  ///< How long to stay attached.
  std::map<std::string, std::string> settings;       ///< The tracer's variables.
  bool snapshot_now = false;  ///< Of the process `pid`, besides any that the settings ask for.
  uint64_t keep_bytes = 0;    ///< 0 for a log without bounds.
  std::string allocator;
  bool report = true;
  std::vector<std::string> report_flags;  ///< For memlog-report.
  /// What --help or --version prints, in place of a run.
  std::string answer;
};

/// Options end at the first word that is none, or at `--`. Throws Failure for wrong usage.
Options parse_options(std::span<char*> argv);

}  // namespace memlog::launcher
