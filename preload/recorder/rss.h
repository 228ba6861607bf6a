// The process's resident memory, without the tracer's share.
#pragma once

#include <cstdint>

namespace memlog {

/// About what the library's own code and data keep resident.
inline constexpr uint64_t own_image_resident_bytes = 128 << 10;

/// Whether this thread is the first to ask since `interval_start_ns`.
bool take_rss_turn(uint64_t interval_start_ns);

/// 0 if unknown.
uint64_t program_resident_bytes();

}  // namespace memlog
