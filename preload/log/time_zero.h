// The run's start on this process's clock, which a time namespace may have moved.
#pragma once

#include "format/layout.h"

namespace memlog::log {

/// Sets the start of a run that begins now.
void set_time_zero(format::FileHeader& run);

/// On this process's CLOCK_MONOTONIC, modulo 2^64.
uint64_t time_zero_ns(const format::FileHeader& run);

}  // namespace memlog::log
