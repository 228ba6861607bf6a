// The table of output formats.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "output/output.h"

namespace memlog {

struct Format {
  std::string_view name;
  std::string_view file_names;  ///< Comma-separated globs, in lower case: the files that imply this format.
  void (*write)(const OutputJob& job, std::ostream& out);
  bool binary = false;
  /// Widens the user's query to what `write` needs in its report.
  void (*prepare)(Query& query) = nullptr;
};

std::span<const Format> formats();

/// The format that a file's name implies, or null.
const Format* format_of_file(const std::filesystem::path& path);

}  // namespace memlog
