// What the launcher needs to know of a program or a library.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace memlog::launcher {

struct ElfFile {
  /// Such as "x86-64". Files that can share a process have the same one.
  std::string architecture;
  std::string loader;  ///< Empty in a static program and in most libraries.
  std::string soname;
  std::vector<std::string> needed;
  bool is_loadable = false;  ///< Not an object file or a core dump.
  bool exports_malloc = false;
};

/// Empty if the file is unreadable or no ELF file.
std::optional<ElfFile> read_elf_file(const std::filesystem::path& path);

/// The launcher's, and so the tracer's.
const std::string& own_architecture();

}  // namespace memlog::launcher
