// The rest of memlog, and the system that it needs.
#pragma once

#include <filesystem>

namespace memlog::launcher {

/// Each is found relative to the launcher's own file, so a build or an installation may be moved.
/// They throw Failure.
std::filesystem::path find_tracer();
std::filesystem::path find_reporter();

/// Throws Failure if glibc or Linux is too old for the tracer.
void require_supported_system();

}  // namespace memlog::launcher
