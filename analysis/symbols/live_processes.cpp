#include "symbols/live_processes.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <tuple>

#include "base/pid_namespace.h"
#include "symbols/folders.h"

namespace memlog {
namespace {

namespace fs = std::filesystem;

uint32_t innermost_pid_of(const fs::path& process) {
  std::ifstream status(process / "status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("NStgid:")) return std::strtoul(&line[line.find_last_of("\t:") + 1], nullptr, 10);
  }
  return 0;
}

/// Two mount namespaces may start at one folder, and differ below it.
auto view_of_files(const fs::path& process) {
  struct stat root {};
  stat((process / "root").c_str(), &root);
  std::error_code error;
  return std::tuple(root.st_dev, root.st_ino, fs::read_symlink(process / "ns/mnt", error));
}

}  // namespace

LiveProcesses::Found LiveProcesses::find() {
  // A process may be described some time after it has its id, so those from the first such are looked at
  // again.
  for (size_t i = noted_count_; i < catalog_.processes.size(); ++i) {
    const ProcessInfo& process = catalog_.processes[static_cast<ProcessId>(i)];
    if (process.pid == 0) continue;
    of_run_.emplace(process.pid_namespace, process.pid);
    namespaces_.insert(process.pid_namespace);
    if (i == noted_count_) ++noted_count_;
  }
  Found found;
  if (of_run_.empty()) return found;

  const uint32_t own_namespace = pid_namespace_of();
  std::error_code error;
  const bool shows_our_pids = fs::read_symlink("/proc/self", error) == std::to_string(getpid());
  std::set views{view_of_files("/proc/self")};
  for (const fs::directory_entry& entry : entries_of("/proc")) {
    const std::string name = entry.path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    const auto [known, is_new] = seen_.try_emplace(name);
    if (is_new) {
      const uint32_t its_namespace = pid_namespace_of(entry);
      const bool has_that_pid = its_namespace == 0 || (shows_our_pids && its_namespace == own_namespace);
      known->second = {its_namespace, has_that_pid ? std::stoul(name) : innermost_pid_of(entry)};
    }
    const auto [pid_namespace, pid] = known->second;
    // We may not look into it.
    if (pid_namespace == 0) continue;
    // A process without a /proc of its own may not know its namespace.
    const bool is_of_run = of_run_.contains({pid_namespace, pid}) || of_run_.contains({0, pid});
    if (is_of_run) found.of_run.push_back(entry);
    const bool is_neighbour = pid_namespace != own_namespace && namespaces_.contains(pid_namespace);
    if ((is_of_run || is_neighbour) && views.insert(view_of_files(entry)).second)
      found.roots.push_back({entry.path() / "root"});
  }
  return found;
}

std::vector<fs::path> links_to_loaded_file(const fs::path& process, const std::string& path) {
  // The loader may have known it by a link, such as libz.so.1 for libz.so.1.3, and from another root.
  const std::string name = '/' + fs::path(path).filename().string();
  std::vector<fs::path> links{process / "exe"};
  std::set<std::string> files;
  std::ifstream maps(process / "maps");
  for (std::string line; std::getline(maps, line);) {
    const size_t path_start = line.find('/');
    const bool may_be_it = line.ends_with(" (deleted)") || line.find(name) != std::string::npos;
    const bool is_code = line.find("xp ") == line.find(' ') + 3;
    if (path_start == std::string::npos || !is_code || !may_be_it) continue;
    char* rest = nullptr;
    const uint64_t start = std::strtoull(line.c_str(), &rest, 16);
    // Opening these takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
    links.push_back(process /
                    fmt::format("map_files/{:x}-{:x}", start, std::strtoull(rest + 1, nullptr, 16)));
    files.insert(line.substr(path_start));
  }
  if (files.empty()) return links;
  for (const fs::directory_entry& descriptor : entries_of(process / "fd")) {
    std::error_code error;
    if (files.contains(fs::read_symlink(descriptor, error))) links.push_back(descriptor);
  }
  return links;
}

}  // namespace memlog
