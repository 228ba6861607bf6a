#include "symbols/module_symbols.h"

#include <fmt/format.h>

#include "symbols/debug_files.h"
#include "symbols/demangle.h"

namespace memlog {
namespace {

bool is_same_build(const ElfFile& file, const Module& module) {
  if (!module.build_id.empty()) return file.build_id() == module.build_id;
  return file.contents().size() == module.file_bytes && file.modified_ns() == module.modified_ns;
}

/// The kernel's own code in each process, which has no file.
bool is_vdso(const Module& module) {
  return module.path.starts_with("linux-vdso") || module.path == "[vdso]";
}

}  // namespace

ModuleSymbols::ModuleSymbols(const Module& module, std::vector<std::string>& problems)
    : name_(file_name_of(module.path)), problems_(problems) {
  if (!module.path.empty() && !is_vdso(module)) open_files(module);
  table_ = SymbolTable({binary_.get(), debug_file_.get()});
}

void ModuleSymbols::open_files(const Module& module) {
  std::string cause;
  binary_ = ElfFile::open(module.path, &cause);
  const bool changed = binary_ && !is_same_build(*binary_, module);
  if (changed) binary_.reset();
  if (binary_ && binary_->has_dwarf()) return;

  debug_file_ = find_by_build_id(module.build_id);
  if (!debug_file_ && binary_) debug_file_ = find_by_debug_link(*binary_);
  if (binary_ || debug_file_) return;
  problems_.push_back(
      fmt::format("{} {}, so its functions are shown as offsets; restore that build or trace again",
                  module.path, changed ? "has changed since the run" : "can't be read (" + cause + ")"));
}

const Symbol& ModuleSymbols::function_at(uint64_t address) {
  const char* name = table_->name_holding(address);
  if (name == nullptr) {
    const uint64_t start = binary_ ? binary_->function_start(address).value_or(address) : address;
    name = table_->name_starting(start);
    if (name == nullptr) {
      Symbol& symbol = unnamed_[start];
      if (symbol.function.empty())
        symbol.function = fmt::format("{}{}{:#x}", name_, name_.empty() ? "" : "+", start);
      return symbol;
    }
  }
  auto [entry, is_new] = named_.try_emplace(name);
  if (is_new) entry->second = demangle(name);
  return entry->second;
}

std::vector<Symbol> ModuleSymbols::symbols_at(uint64_t address) {
  if (!debug_info_) {
    const ElfFile* file = debug_file_ ? debug_file_.get() : binary_.get();
    if (file != nullptr && file->has_dwarf()) debug_info_.emplace(*file, problems_);
  }
  std::vector<Symbol> symbols = debug_info_ ? debug_info_->symbols_at(address) : std::vector<Symbol>();
  if (symbols.empty()) symbols.emplace_back();

  // The symbol table knows a function's public name, and has it in full where DWARF is brief.
  Symbol& holder = symbols.back();
  const Symbol& listed = function_at(address);
  if (!listed.signature.empty() || holder.signature.empty()) {
    holder.function = listed.function;
    holder.signature = listed.signature;
    holder.rust = listed.rust;
  }
  return symbols;
}

}  // namespace memlog
