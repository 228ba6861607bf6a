// Which pid namespace a running process is in, as a log's Process records number them.
#pragma once

#include <cstdint>
#include <filesystem>

namespace memlog {

/// `process` is its folder in /proc. 0 if that doesn't say.
uint32_t pid_namespace_of(const std::filesystem::path& process = "/proc/self");

}  // namespace memlog
