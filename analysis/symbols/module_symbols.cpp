#include "symbols/module_symbols.h"

#include <fmt/format.h>

#include <array>

#include "symbols/data_symbols.h"
#include "symbols/demangle.h"
#include "symbols/twins.h"

namespace memlog {
namespace {

/// The kernel's own code in each process, which has no file.
bool is_vdso(const Module& module) {
  return module.path.starts_with("linux-vdso") || module.path == "[vdso]";
}

std::string lack_of_files(const Module& module, const std::string& absence, bool has_logged_names) {
  const bool is_memfd = module.path.starts_with("/memfd:");
  return fmt::format("{} {}, so {}; {}", module.path, is_memfd ? "was loaded from memory" : absence,
                     has_logged_names ? "it has only the names that the tracer saved, and no lines"
                                      : "its functions are shown as offsets",
                     is_memfd
                         ? "name a folder that has a copy in MEMLOG_DEBUG_PATH"
                         : "restore that build, point --sysroot or MEMLOG_DEBUG_PATH at it, or trace again");
}

}  // namespace

ModuleSymbols::ModuleSymbols(const Catalog& catalog, ModuleId id, FileFinder& finder,
                             std::vector<std::string>& problems)
    : path_(catalog.modules[id].path), name_(file_name_of(path_)), finder_(finder), problems_(problems) {
  const Module& module = catalog.modules[id];
  const bool had_file = !module.path.empty() && !is_vdso(module) && !module.is_script;
  if (had_file) files_ = finder.files_of(module, problems);
  const auto logged = catalog.embedded.functions.find(module.functions_key);
  const bool uses_log = files_.empty() && logged != catalog.embedded.functions.end();
  if (uses_log) {
    table_.emplace(logged->second);
  } else {
    table_.emplace(std::initializer_list<const ElfFile*>{files_.binary.get(), files_.debug_file.get()});
  }
  if (had_file && files_.empty()) problems_.push_back(lack_of_files(module, files_.absence, uses_log));
}

const Symbol& ModuleSymbols::function_at(uint64_t address) {
  const char* name = table_->name_holding(address);
  if (name == nullptr) {
    const uint64_t start = files_.binary ? files_.binary->function_start(address).value_or(address) : address;
    name = table_->name_starting(start);
    if (name == nullptr) {
      Symbol& symbol = unnamed_[start];
      if (symbol.function.empty())
        symbol.function = fmt::format("{}{}{:#x}", name_, name_.empty() ? "" : "+", start);
      return symbol;
    }
  }
  auto [entry, is_new] = named_.try_emplace(name);
  if (!is_new) return entry->second;
  entry->second = demangle(name, table_->has_ada());
  // The C library's functions have many names, and none is folded.
  if (!name_.starts_with("libc.so") && !name_.starts_with("ld-linux"))
    entry->second.twins = twins_of(entry->second, table_->names_holding(address), table_->has_ada());
  return entry->second;
}

const std::vector<DataSymbol>& ModuleSymbols::data_symbols() {
  if (!data_)
    data_ = read_data_symbols(std::array<const ElfFile*, 2>{files_.binary.get(), files_.debug_file.get()});
  return *data_;
}

std::vector<Symbol> ModuleSymbols::symbols_at(uint64_t address) {
  if (!debug_info_ && files_.with_dwarf() != nullptr) debug_info_.emplace(path_, files_, finder_, problems_);
  std::vector<Symbol> symbols = debug_info_ ? debug_info_->symbols_at(address) : std::vector<Symbol>();
  if (symbols.empty()) symbols.emplace_back();

  // The symbol table knows a function's public name, and has it in full where DWARF is brief.
  Symbol& holder = symbols.back();
  const Symbol& listed = function_at(address);
  // Only DWARF knows which functions are Ada's in a module that has C too.
  const bool differs_in_language = listed.linker_name.empty() ? listed.function == holder.linker_name
                                                              : listed.linker_name == holder.function;
  if (holder.signature.empty() || (!listed.signature.empty() && !differs_in_language)) {
    holder.function = listed.function;
    holder.signature = listed.signature;
    holder.rust = listed.rust;
    holder.linker_name = listed.linker_name;
    holder.twins = listed.twins;
  }
  return symbols;
}

}  // namespace memlog
