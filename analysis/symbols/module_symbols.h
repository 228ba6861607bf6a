// Everything that this machine's files tell about one module of the run.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/catalog.h"
#include "symbols/debug_info.h"
#include "symbols/elf_file.h"
#include "symbols/symbol_table.h"
#include "symbols/symbolizer.h"

namespace memlog {

class ModuleSymbols {
 public:
  /// Uses only files that are the run's own build, and says in `problems` what it lacks.
  ModuleSymbols(const Module& module, std::vector<std::string>& problems);

  const Symbol& function_at(uint64_t address);
  std::vector<Symbol> symbols_at(uint64_t address);

 private:
  void open_files(const Module& module);

  std::string name_;
  std::vector<std::string>& problems_;
  std::unique_ptr<ElfFile> binary_;
  std::unique_ptr<ElfFile> debug_file_;
  std::optional<SymbolTable> table_;
  std::optional<DebugInfo> debug_info_;  ///< Opened on first use, as that may decompress all of it.
  std::unordered_map<const char*, Symbol> named_;
  std::unordered_map<uint64_t, Symbol> unnamed_;
};

}  // namespace memlog
