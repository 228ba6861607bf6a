// Whether a process's seccomp filters would kill it for what attaching makes it do.
#pragma once

#include <string>
#include <vector>

#include "launcher/attach/target.h"

namespace memlog::launcher {

/// Returns the filters of all its threads, for the tracer to keep to. Throws Obstacle.
std::vector<std::string> require_harmless_filters(pid_t pid);

}  // namespace memlog::launcher
