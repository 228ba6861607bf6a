// The launcher's own namespaces, which give a log's pids and times their meaning.
#pragma once

#include <cstdint>

namespace memlog::launcher {

/// Its inode, or 0 without /proc.
uint32_t own_pid_namespace();

/// CLOCK_MONOTONIC as it is outside any time namespace, which is how a log's header has it.
uint64_t monotonic_ns();

}  // namespace memlog::launcher
