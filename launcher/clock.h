// The clock by which logs are dated.
#pragma once

#include <cstdint>

namespace memlog::launcher {

/// CLOCK_MONOTONIC as it is outside any time namespace, which is how a log's header has it.
uint64_t monotonic_ns();

}  // namespace memlog::launcher
