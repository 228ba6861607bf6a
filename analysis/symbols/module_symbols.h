// Everything that its files, or else the log, tell about one module of the run.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/catalog.h"
#include "symbols/debug_files.h"
#include "symbols/debug_info.h"
#include "symbols/symbol_table.h"
#include "symbols/symbolizer.h"

namespace memlog {

class ModuleSymbols {
 public:
  /// Uses only files that are the run's own build, and says in `problems` what it lacks.
  ModuleSymbols(const Catalog& catalog, ModuleId id, FileFinder& finder, std::vector<std::string>& problems);

  [[nodiscard]] const ModuleFiles& files() const { return files_; }

  const Symbol& function_at(uint64_t address);
  std::vector<Symbol> symbols_at(uint64_t address);
  const std::vector<DataSymbol>& data_symbols();

 private:
  std::string path_;
  std::string name_;
  FileFinder& finder_;
  std::vector<std::string>& problems_;
  ModuleFiles files_;
  std::optional<SymbolTable> table_;
  std::optional<std::vector<DataSymbol>> data_;
  std::optional<DebugInfo> debug_info_;  ///< Opened on first use, as that may decompress all of it.
  std::unordered_map<const char*, Symbol> named_;
  std::unordered_map<uint64_t, Symbol> unnamed_;
};

}  // namespace memlog
