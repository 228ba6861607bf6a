// A folder that a traced process saw as "/": a sysroot, or a running container's root.
#pragma once

#include <filesystem>

namespace memlog {

struct FileRoot {
  /// Where to open the path that the process knew. A link that is absolute, or climbs, stays in the root.
  [[nodiscard]] std::filesystem::path locate(const std::filesystem::path& path) const;
  /// The path without links, as the process would spell it.
  [[nodiscard]] std::filesystem::path real_path(const std::filesystem::path& path) const;

  std::filesystem::path folder;  ///< Empty for this machine's own.
};

/// Throws Error unless it is a folder.
void check_sysroot(const std::filesystem::path& sysroot);

}  // namespace memlog
