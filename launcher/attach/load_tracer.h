// Bringing the tracer into a running process, where it does nothing yet.
#pragma once

#include <filesystem>

#include "launcher/attach/safe_point.h"

namespace memlog::launcher {

/// `hazards` is the code that dlopen can't interrupt. Throws Obstacle, and then nothing has changed.
void load_tracer(Image& image, const Hazards& hazards, const std::filesystem::path& tracer);

}  // namespace memlog::launcher
