// `memlog --pid`: attaching to a process, or watching the log that it already has.
#pragma once

#include <optional>
#include <string>

#include "launcher/options.h"
#include "launcher/run_logs.h"

namespace memlog::launcher {

/// Returns at Ctrl-C, after the duration or at the process's end, with the log to report on, unless only a
/// snapshot was asked for. `file` is as MEMLOG_FILE takes it. Throws Failure.
std::optional<RunLogs::Found> trace_running_process(const Options& options, const std::string& file);

}  // namespace memlog::launcher
