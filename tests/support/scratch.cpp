#include "support/scratch.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

namespace memlog::test {

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "memlog-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::system_error(errno, std::generic_category(), pattern);
  path_ = std::filesystem::canonical(pattern);
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Path Scratch::write(const Path& name, std::string_view content) const {
  Path path = path_ / name;
  std::filesystem::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  if (!(file << content << std::flush)) throw std::system_error(errno, std::generic_category(), path);
  return path;
}

std::string read_file(const Path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), path);
  std::ostringstream content;
  content << file.rdbuf();
  return std::move(content).str();
}

Path source_path(const Path& name) { return MEMLOG_SOURCE_DIR / name; }

Path build_path(const Path& name) { return MEMLOG_BUILD_DIR / name; }

}  // namespace memlog::test
