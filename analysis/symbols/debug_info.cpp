#include "symbols/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fmt/format.h>

#include <utility>

#include "symbols/debug_files.h"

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

}  // namespace

DebugInfo::DebugInfo(const ElfFile& file, std::vector<std::string>& problems)
    : file_(file), problems_(problems) {
  dwarf_.reset(dwarf_begin_elf(file.elf(), DWARF_C_READ, nullptr));
  if (!dwarf_) {
    problems_.push_back(fmt::format("the debug information in {} can't be read ({}), so it gives no lines",
                                    file.path().string(), dwarf_errmsg(-1)));
  } else if (attach_shared_file()) {
    index_units();
  }
}

// Left to itself, libdw would open whatever has the shared file's name, and take its names on trust.
bool DebugInfo::attach_shared_file() {
  const char* name = nullptr;
  const void* build_id = nullptr;
  const ssize_t id_bytes = dwelf_dwarf_gnu_debugaltlink(dwarf_.get(), &name, &build_id);
  if (id_bytes <= 0) return true;
  shared_file_ = find_shared_debug_file(file_, name,
                                        {static_cast<const char*>(build_id), static_cast<size_t>(id_bytes)});
  if (shared_file_) shared_dwarf_.reset(dwarf_begin_elf(shared_file_->elf(), DWARF_C_READ, nullptr));
  if (!shared_dwarf_) {
    problems_.push_back(fmt::format("{} gives no lines without {}, which is missing or from another build",
                                    file_.path().string(), name));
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
  std::error_code error;
  const fs::path home = fs::canonical(file_.path(), error).parent_path();
  const char* build_folder = text_attribute(unit.die, DW_AT_comp_dir);
  const bool is_safe = !is_special_file(home / name) &&
                       (build_folder == nullptr || !is_special_file(home / build_folder / name));
  Dwarf_Die split{};
  if (is_safe) dwarf_cu_info(unit.die.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
  if (split.addr != nullptr) return split;

  if (!std::exchange(lacks_split_units_, true)) {
    problems_.push_back(
        fmt::format("{} shows no inlined functions without {}, which is missing or from another build",
                    file_.path().string(), name));
  }
  return unit.die;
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
