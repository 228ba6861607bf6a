// Asks a traced process for a snapshot, from outside and without ptrace.
#pragma once

#include <sys/types.h>

#include <filesystem>

namespace memlog::launcher {

/// Returns once the snapshot is in `log`, which the process must be writing. Throws Failure, and then has
/// sent nothing that could harm it.
void request_snapshot(pid_t pid, const std::filesystem::path& log);

}  // namespace memlog::launcher
