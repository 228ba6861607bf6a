// Finds a module's binary and the separate files that hold its debug information. Each is checked against the
// module, so no place has to be trusted.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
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
  std::vector<Root> roots;              ///< Those that the module may have come from.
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
  using Paths = std::vector<std::filesystem::path>;

  void find_binary(const Module& module, ModuleFiles& files);
  /// Gives `take` each file that may have the build id, until it returns true.
  template <class Take>
  bool find_on_disk(const std::string& build_id, const std::vector<Root>& roots, Take take) const;
  template <class Take>
  bool search_for(const std::string& build_id, std::vector<std::string>& problems, Take take);
  /// Returns the path of a file that has the link's name but is of another build, if that is all it found.
  std::filesystem::path follow_debug_link(const Module& module, ModuleFiles& files) const;
  /// Where `path` may be: under each of the user's folders, and under /usr/lib/debug of each root.
  [[nodiscard]] Paths in_debug_folders(const std::filesystem::path& path,
                                       const std::vector<Root>& roots) const;

  std::vector<Root> roots_;
  Paths debug_path_;
  std::map<std::filesystem::path, BuildIdIndex> indexes_;
  LiveProcesses live_processes_;
  Debuginfod debuginfod_;
};

}  // namespace memlog
