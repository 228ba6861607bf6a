#include "symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fmt/format.h>

#include <cstring>
#include <optional>
#include <utility>

namespace memlog {
namespace {

namespace fs = std::filesystem;

template <class Value>
void add_ranges(RangeIndex<Value>& index, Dwarf_Die die, const Value& value) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    // Linkers move the functions that they discard to 0 or 1, where they would overlap real code.
    if (start > 1 && start < end) index.add(start, end, value);
  }
}

bool may_hold_functions(int tag) {
  switch (tag) {
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
    case DW_TAG_subprogram:
    case DW_TAG_lexical_block: return true;
    default: return false;
  }
}

void add_functions(RangeIndex<Dwarf_Die>& index, Dwarf_Die scope, int nesting) {
  Dwarf_Die child;
  if (nesting > max_die_nesting || dwarf_child(&scope, &child) != 0) return;
  do {
    const int tag = dwarf_tag(&child);
    if (!may_hold_functions(tag)) continue;
    if (tag == DW_TAG_subprogram) {
      // Most entries are declarations of members, which have no code.
      if (dwarf_hasattr(&child, DW_AT_declaration) != 0) continue;
      add_ranges(index, child, child);
    }
    add_functions(index, child, nesting + 1);
  } while (dwarf_siblingof(&child, &child) == 0);
}

/// Appends the inlined calls within `scope` that hold the address, outermost first.
bool add_inlined_calls(std::vector<Dwarf_Die>& calls, Dwarf_Die scope, uint64_t address, int nesting) {
  Dwarf_Die child;
  if (nesting > max_die_nesting || dwarf_child(&scope, &child) != 0) return false;
  do {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) > 0) {
      calls.push_back(child);
      add_inlined_calls(calls, child, address, nesting + 1);
      return true;
    }
    // A block need not state its addresses.
    const bool is_block = tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
    if (is_block && add_inlined_calls(calls, child, address, nesting + 1)) return true;
  } while (dwarf_siblingof(&child, &child) == 0);
  return false;
}

bool is_special_file(const fs::path& path) {
  std::error_code error;
  return fs::is_other(path, error);
}

/// That of the library which is loaded, such as "0.188".
std::string libdw_version() { return dwfl_version(nullptr); }

std::string zstd_problem(const std::string& module_path, const ElfFile& file) {
  return fmt::format(
      "{} gives no lines, as {} is compressed with zstd, which this libelf ({}) can't read; upgrade "
      "elfutils, "
      "or run objcopy --decompress-debug-sections on it",
      module_path, file.path() == module_path ? "its debug information" : file.path().string(),
      libdw_version());
}

}  // namespace

DebugInfo::DebugInfo(std::string module_path, const ModuleFiles& files, FileFinder& finder,
                     std::vector<std::string>& problems)
    : module_path_(std::move(module_path)), file_(*files.with_dwarf()), problems_(problems) {
  if (file_.has_unreadable_zstd()) {
    problems_.push_back(zstd_problem(module_path_, file_));
    return;
  }
  dwarf_.reset(dwarf_begin_elf(file_.elf(), DWARF_C_READ, nullptr));
  if (!dwarf_) {
    problems_.push_back(fmt::format("{} gives no lines, as the debug information in {} can't be read ({})",
                                    module_path_, file_.path().string(), dwarf_errmsg(-1)));
  } else if (attach_shared_file(files, finder)) {
    index_units();
  }
}

// Left to itself, libdw would open whatever has the shared file's name, and take its names on trust.
bool DebugInfo::attach_shared_file(const ModuleFiles& files, FileFinder& finder) {
  std::optional<Supplement> link = file_.supplement();
  const char* name = nullptr;
  const void* build_id = nullptr;
  if (const ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(dwarf_.get(), &name, &build_id); id_bytes > 0)
    link = Supplement{false, name, {static_cast<const char*>(build_id), static_cast<size_t>(id_bytes)}};
  if (!link) return true;

  shared_file_ = finder.shared_file_of(files, link->name, link->checksum, problems_);
  if (shared_file_ && shared_file_->has_unreadable_zstd()) {
    problems_.push_back(zstd_problem(module_path_, *shared_file_));
    return false;
  }
  if (shared_file_) shared_dwarf_.reset(dwarf_begin_elf(shared_file_->elf(), DWARF_C_READ, nullptr));
  if (!shared_dwarf_) {
    problems_.push_back(fmt::format("{} gives no lines without {}, which is missing or from another build",
                                    module_path_, link->name));
    return false;
  }
  dwarf_setalt(dwarf_.get(), shared_dwarf_.get());
  return true;
}

// Clang writes no .debug_aranges, so each unit is asked for its own ranges.
void DebugInfo::index_units() {
  Dwarf_Die die;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    if (die.addr != nullptr) add_ranges(unit_ranges_, die, &units_.emplace_back(Unit{die, false, {}}));
  }
  unit_ranges_.sort();
}

void DebugInfo::index_functions(Unit& unit) {
  add_functions(unit.functions, contents_of(unit), 0);
  unit.functions.sort();
  unit.indexed = true;
}

Dwarf_Die DebugInfo::contents_of(Unit& unit) {
  const char* name = text_attribute(unit.die, DW_AT_dwo_name);
  if (name == nullptr) name = text_attribute(unit.die, DW_AT_GNU_dwo_name);
  if (name == nullptr) return unit.die;

  // These are the paths that libdw tries, and it would wait for ever on a FIFO.
  const fs::path real_path = FileRoot().real_path(file_.path());
  const fs::path home = real_path.parent_path();
  const char* build_folder = text_attribute(unit.die, DW_AT_comp_dir);
  const bool is_safe = !is_special_file(real_path.string() + ".dwp") && !is_special_file(home / name) &&
                       (build_folder == nullptr || !is_special_file(home / build_folder / name));
  Dwarf_Die split{};
  if (is_safe) dwarf_cu_info(unit.die.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
  if (split.addr != nullptr) return split;

  if (!std::exchange(lacks_split_units_, true))
    problems_.push_back(fmt::format("{} shows no inlined functions{}", module_path_, why_not_split(name)));
  return unit.die;
}

std::string DebugInfo::why_not_split(const char* unit_name) const {
  const std::string package = FileRoot().real_path(file_.path()).string() + ".dwp";
  for (const std::string& path : {package, module_path_ + ".dwp"}) {
    if (!ElfFile::open(path)) continue;
    if (strverscmp(libdw_version().c_str(), "0.191") < 0) {
      return fmt::format(
          ", as this libdw ({}) can't read {}; upgrade elfutils to 0.191, or keep the .dwo files",
          libdw_version(), path);
    }
    if (path != package) return fmt::format(", as libdw looks for {} only under the name {}", path, package);
    return fmt::format(", as {} lacks {} or is from another build", path, unit_name);
  }
  return fmt::format(" without {}, which is missing or from another build", unit_name);
}

const std::string& DebugInfo::full_path(const Unit& unit, const char* file) {
  auto [entry, is_new] = paths_.try_emplace(file);
  if (is_new && file != nullptr) {
    // libdw has already put a relative build folder, as Debian's packages have, before the file's name.
    const char* folder = text_attribute(unit.die, DW_AT_comp_dir);
    const fs::path path = folder != nullptr && *folder == '/' ? fs::path(folder) / file : fs::path(file);
    entry->second = path.lexically_normal().string();
  }
  return entry->second;
}

void DebugInfo::set_call_site(const Unit& unit, Dwarf_Die call, Symbol& caller) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  Dwarf_Die unit_die = unit.die;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr(&call, DW_AT_call_file, &attribute), &number) != 0 ||
      dwarf_getsrcfiles(&unit_die, &files, nullptr) != 0) {
    return;
  }
  caller.file = full_path(unit, dwarf_filesrc(files, number, nullptr, nullptr));
  if (dwarf_formudata(dwarf_attr(&call, DW_AT_call_line, &attribute), &number) == 0) {
    caller.line = static_cast<uint32_t>(number);
  }
}

std::vector<Symbol> DebugInfo::symbols_at(uint64_t address) {
  Unit* const* found = unit_ranges_.find(address);
  if (found == nullptr) return {};
  Unit& unit = **found;
  if (!unit.indexed) index_functions(unit);

  std::vector<Dwarf_Die> calls;
  const Dwarf_Die* function = unit.functions.find(address);
  if (function != nullptr) add_inlined_calls(calls, *function, address, 0);

  std::vector<Symbol> symbols;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    symbols.emplace_back(names_.symbol_of(*call)).inlined = true;
  }
  symbols.push_back(function != nullptr ? names_.symbol_of(*function) : Symbol());

  // The line table places the innermost function. Each of the others is where it calls the one before.
  if (Dwarf_Line* line = dwarf_getsrc_die(&unit.die, address)) {
    int number = 0;
    dwarf_lineno(line, &number);
    symbols.front().file = full_path(unit, dwarf_linesrc(line, nullptr, nullptr));
    symbols.front().line = static_cast<uint32_t>(number);
  }
  for (size_t i = 1; i < symbols.size(); ++i) set_call_site(unit, calls[calls.size() - i], symbols[i]);
  std::erase_if(symbols, [](const Symbol& symbol) { return symbol.inlined && symbol.function.empty(); });
  return symbols;
}

}  // namespace memlog
