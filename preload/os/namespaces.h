// What a pid and a time mean depends on the namespaces that the process is in.
#pragma once

#include <cstdint>
#include <optional>

namespace memlog::os {

/// The inode of this process's pid namespace, or 0 without /proc.
uint32_t pid_namespace();

/// This process's pid in the namespace around its own, or 0 if /proc doesn't show that one.
uint32_t outer_process_id();

/// Whether the process of this pid, in our namespace, is certainly over. A zombie is.
bool has_ended(uint32_t pid);

/// How far the time namespace puts CLOCK_MONOTONIC ahead. Nothing without /proc.
std::optional<int64_t> clock_offset_ns();

}  // namespace memlog::os
