// Keeps a process's perf map with the log, since /tmp may be cleared before the log is read.
#pragma once

#include <sys/types.h>

#include "launcher/watch/log_stream.h"
#include "read/input_file.h"

namespace memlog::launcher {

/// The /tmp of a process in a container, which can be reached only while it lives. Closed if it can't be.
Descriptor open_own_tmp(pid_t pid_in_proc);

/// `own_tmp` is closed for a process that has ours. `pid` is as the process knows itself.
void copy_perf_map(const Descriptor& own_tmp, pid_t pid, uint32_t serial, uint64_t written_since_ns,
                   LogStream& stream);

}  // namespace memlog::launcher
