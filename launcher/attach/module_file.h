// What only a loaded module's file has: its full symbol table and its sections.
#pragma once

#include <libelf.h>

#include <memory>
#include <string_view>
#include <vector>

#include "launcher/attach/modules.h"

namespace memlog::launcher {

/// Empty if the file that was loaded can no longer be opened.
class LoadedFile {
 public:
  /// The file is looked for as thread `tid` sees the file system.
  LoadedFile(pid_t tid, const Memory& memory, const LoadedModule& module);

  /// False if it is stripped.
  bool add_symbols_to(RemoteSymbols& symbols) const;
  /// The same from its separate debug file, if the process's system has one.
  bool add_debug_symbols_to(RemoteSymbols& symbols) const;

  /// Where it is in the process. Empty if there is none.
  [[nodiscard]] Range section(std::string_view name) const;
  /// The words that the loader fills with this symbol's address.
  [[nodiscard]] std::vector<uintptr_t> references_to(std::string_view name) const;
  [[nodiscard]] bool has_constant(std::string_view text) const;

 private:
  struct File {
    Descriptor descriptor;
    std::unique_ptr<Elf, int (*)(Elf*)> elf{nullptr, elf_end};
  };
  static File open_elf(const std::string& path);
  bool add_symbols(Elf* elf, RemoteSymbols& symbols) const;
  [[nodiscard]] Elf_Scn* find_section(std::string_view name) const;

  std::string root_;
  LoadedModule module_;
  File file_;
};

}  // namespace memlog::launcher
