// The tracer's one start and one stop, however it came into the process.
#pragma once

#include "recorder/process.h"

namespace memlog {

/// Opens the log that `environment` asks for, and begins to record. False if the process is not to be traced,
/// or can't be, which it has then said. No other thread may be in a hook.
bool start_tracing(const Allocator& allocator, char** environment);

/// From now on the hooks only pass their calls on. Any thread may call it at any time, in a signal handler
/// too.
void stop_tracing();

}  // namespace memlog
