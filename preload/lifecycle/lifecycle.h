// The tracer's one start and one stop, however it came into the process.
#pragma once

#include <span>

#include "recorder/process.h"

namespace memlog {

/// What a process that was already running is given.
struct Attachment {
  int log;                        ///< An empty file.
  uintptr_t first_threads_state;  ///< The address of its `this_thread`.
  std::span<const uint32_t> tids;
};

/// Opens the log that `environment` asks for, and begins to record. False if the process is not to be traced,
/// or can't be, which it has then said. No other thread may be in a hook.
bool start_tracing(const Allocator& allocator, char** environment, const Attachment* attachment = nullptr);

/// From now on the hooks only pass their calls on. Any thread may call it at any time, in a signal handler
/// too.
void stop_tracing();

/// After a stop, gives back the signals, the descriptor and all else that the kernel and the C library know
/// of. No other thread may be in a hook.
void release_process();

}  // namespace memlog
