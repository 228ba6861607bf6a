// What becomes of the tracer when the program restricts its own system calls.
#pragma once

#include "os/call_filters.h"

namespace memlog {

/// Before the program installs `filter`. Under it the tracer does without what it can, or else stops.
os::KnownFilter* prepare_for_filter(std::span<const sock_filter> filter);

/// Before the program forbids something that the tracer can't do without.
void stop_for_sandbox();

/// A new program inherits the filters but not the tracer's copies, so its tracer would make any call.
bool can_next_program_be_traced();

}  // namespace memlog
