// The process's resident memory, without the tracer's share.
#pragma once

#include <cstdint>

#include "format/records.h"

namespace memlog {

/// About what the library's own code and data keep resident.
inline constexpr uint64_t own_image_resident_bytes = 128 << 10;

/// Whether this thread is the first to ask since `interval_start_ns`.
bool take_rss_turn(uint64_t interval_start_ns);

/// Its size is 0 if unknown.
format::Rss read_rss();
/// The same with the kernel's high-water mark, which takes longer to read.
format::Rss read_last_rss();

/// Tells the launcher, which reads RSS from outside, how much of it is the tracer's.
void publish_footprint();

}  // namespace memlog
