#include "launcher/keep/held_modules.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdlib>

namespace memlog::launcher {
namespace {

/// A deleted file keeps its room on the disk for as long as it is held.
constexpr size_t most_files = 900;

bool is_replaced(const std::string& path, const Descriptor& file) {
  struct stat held {};
  struct stat named {};
  return file.is_open() && fstat(file.number(), &held) == 0 &&
         (stat(path.c_str(), &named) != 0 || named.st_ino != held.st_ino || named.st_dev != held.st_dev);
}

}  // namespace

HeldModules::HeldModules() {
  const char* folders = std::getenv("MEMLOG_DEBUG_PATH");
  const std::string earlier = folders != nullptr && *folders != '\0' ? folders + std::string(":") : "";
  setenv("MEMLOG_DEBUG_PATH", (earlier + "/proc/self/fd").c_str(), 1);
}

bool HeldModules::hold(const std::vector<keep::ModuleInUse>& modules) {
  bool lacks_names = false;
  for (const auto& [module, has_unnamed_frames] : modules) {
    if (module.is_script || !module.path.starts_with('/')) continue;
    const std::tuple key(module.path, module.build_id, module.modified_ns);
    if (!files_.contains(key) && files_.size() < most_files)
      files_.emplace(key, open(module.path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    lacks_names |= has_unnamed_frames && files_.contains(key) && is_replaced(module.path, files_.at(key));
  }
  return lacks_names;
}

std::set<std::string> HeldModules::replaced() const {
  std::set<std::string> paths;
  for (const auto& [key, file] : files_) {
    if (is_replaced(std::get<0>(key), file)) paths.insert(std::get<0>(key));
  }
  return paths;
}

}  // namespace memlog::launcher
