#include "symbols/root.h"

#include <fmt/format.h>

#include <deque>

#include "memlog/analysis/error.h"

namespace memlog {

namespace fs = std::filesystem;

fs::path FileRoot::locate(const fs::path& path) const {
  return folder.empty() ? path : folder / real_path(path).relative_path();
}

// The kernel can do this only while it opens a file, from Linux 5.6 on, and debug files need the path.
fs::path FileRoot::real_path(const fs::path& path) const {
  std::error_code error;
  if (folder.empty()) {
    const fs::path real = fs::canonical(path, error);
    return error ? path : real;
  }
  constexpr int most_links = 40;
  fs::path real = "/";
  std::deque<fs::path> parts(path.begin(), path.end());
  for (int links = 0; !parts.empty();) {
    const fs::path part = std::move(parts.front());
    parts.pop_front();
    if (part == "/") {
      real = part;
    } else if (part == "..") {
      real = real.parent_path();
    } else if (part != "." && !part.empty()) {
      const fs::path target = fs::read_symlink(folder / real.relative_path() / part, error);
      if (error || ++links > most_links) {
        real /= part;
      } else {
        parts.insert(parts.begin(), target.begin(), target.end());
      }
    }
  }
  return real;
}

void check_sysroot(const fs::path& sysroot) {
  std::error_code error;
  if (fs::is_directory(sysroot, error)) return;
  throw Error(fmt::format("the sysroot {}: {}", sysroot.string(), error ? error.message() : "not a folder"));
}

}  // namespace memlog
