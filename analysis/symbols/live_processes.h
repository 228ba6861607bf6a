// Ways to a module's file through /proc, while the run or its container lives. A pid may have been reused, so
// whatever they lead to must be checked against the module.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "model/catalog.h"
#include "symbols/root.h"

namespace memlog {

class LiveProcesses {
 public:
  explicit LiveProcesses(const Catalog& catalog) : catalog_(catalog) {}

  struct Found {
    std::vector<std::filesystem::path> of_run;  ///< Folders in /proc.
    /// Theirs and those of other processes in their containers, each once, and without this machine's.
    std::vector<FileRoot> roots;
  };
  Found find();

 private:
  using Identity = std::pair<uint32_t, uint32_t>;  ///< A pid namespace, and a pid in it.

  const Catalog& catalog_;
  size_t noted_count_ = 0;
  std::set<Identity> of_run_;
  std::set<uint32_t> namespaces_;
  std::map<std::string, Identity> seen_;  ///< By name in /proc, as a report may ask for each of many modules.
};

/// The links in a process's folder of /proc that may lead to a file that it loaded from `path`, even if that
/// has been deleted or replaced, or is a memfd.
std::vector<std::filesystem::path> links_to_loaded_file(const std::filesystem::path& process,
                                                        const std::string& path);

}  // namespace memlog
