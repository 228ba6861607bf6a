// The process's resident memory, without the tracer's share.
#pragma once

#include <cstdint>

#include "os/hidden_descriptor.h"

namespace memlog {

/// About what the library's own code and data keep resident.
inline constexpr uint64_t own_image_resident_bytes = 128 << 10;

/// Kept open, so that reading it takes no descriptor from the program, and works after a chroot.
extern os::HiddenDescriptor rss_file;

void open_rss_file();

/// Whether this thread is the first to ask since `interval_start_ns`.
bool take_rss_turn(uint64_t interval_start_ns);

/// 0 if unknown.
uint64_t program_resident_bytes();

}  // namespace memlog
