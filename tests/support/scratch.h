// Files for tests.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace memlog::test {

using Path = std::filesystem::path;

/// A new, empty folder, removed with all that it holds.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] const Path& path() const { return path_; }
  Path operator/(const Path& name) const { return path_ / name; }

  /// Writes a file, and the folders that lead to it. Returns its path.
  Path write(const Path& name, std::string_view content) const;  // NOLINT(modernize-use-nodiscard)

 private:
  Path path_;
};

/// Throws if the file can't be opened.
std::string read_file(const Path& path);

/// A file of the checkout, such as "tests/bench/workloads/orders.sql".
Path source_path(const Path& name);

/// A product of the build, such as "memlog-report".
Path build_path(const Path& name);

}  // namespace memlog::test
