// The value of LD_PRELOAD for the command.
#pragma once

#include <filesystem>
#include <string>

#include "launcher/program.h"

namespace memlog::launcher {

/// The tracer, then the allocator that --allocator names, if any, then what LD_PRELOAD holds now.
/// Throws Failure.
std::string preload_list(const std::filesystem::path& tracer, const std::string& allocator,
                         const Program& program);

}  // namespace memlog::launcher
