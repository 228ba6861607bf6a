// Finds a module's binary and the separate files that hold its debug information. Each is checked against the
// module, so no place has to be trusted.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/catalog.h"
#include "symbols/debuginfod.h"
#include "symbols/elf_file.h"
#include "symbols/folders.h"
#include "symbols/live_processes.h"
#include "symbols/root.h"

namespace memlog {

struct ModuleFiles {
  [[nodiscard]] bool empty() const { return !binary && !debug_file; }
  /// Null if neither has any.
  [[nodiscard]] const ElfFile* with_dwarf() const;
  [[nodiscard]] bool has_full_table() const;

  std::unique_ptr<ElfFile> binary;
  std::unique_ptr<ElfFile> debug_file;  ///< Or else the binary's MiniDebugInfo.
  std::vector<FileRoot> roots;          ///< Those that the module may have come from.
  std::string absence;                  ///< Why its path gave no binary, as "has changed since the run".
};

class FileFinder {
 public:
  /// Throws Error if the sysroot, or else MEMLOG_SYSROOT, is no folder.
  FileFinder(const Catalog& catalog, const std::filesystem::path& sysroot);

  ModuleFiles files_of(const Module& module, std::vector<std::string>& problems);

  /// The file in which dwz has put what the module's DWARF shares with others'. Null if there is none.
  std::unique_ptr<ElfFile> shared_file_of(const ModuleFiles& files, const std::filesystem::path& name,
                                          const std::string& id, std::vector<std::string>& problems);

 private:
  void find_binary(const Module& module, ModuleFiles& files);
  /// The costly places: gives `take` the files of the user's folders that have the build id, and then a
  /// server's, until it returns true.
  template <class Take>
  bool search_for(const std::string& build_id, std::vector<std::string>& problems, Take take);

  std::vector<FileRoot> roots_;
  std::map<std::filesystem::path, BuildIdIndex> indexes_;
  LiveProcesses live_processes_;
  Debuginfod debuginfod_;
};

}  // namespace memlog
