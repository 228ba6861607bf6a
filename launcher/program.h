// Finds the command, and tells beforehand whether the tracer can get into it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace memlog::launcher {

struct Program {
  std::filesystem::path path;
  /// Why it can't be traced, as a sentence. Empty if it can.
  std::string obstacle{};
  /// The libraries that it, or a script's interpreter, names.
  std::vector<std::string> needed{};
  /// Text with no `#!` line, which a shell would read itself.
  bool needs_shell = false;
};

/// Looks `name` up as a shell does. Throws Failure if it can't be run at all.
Program find_program(const std::string& name);

}  // namespace memlog::launcher
