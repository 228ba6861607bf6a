#include "symbols/symbol_table.h"

#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <tuple>
#include <utility>

namespace memlog {
namespace {

bool is_of_ada_runtime(const char* name) {
  return std::strncmp(name, "__gnat_", std::strlen("__gnat_")) == 0;
}

}  // namespace

SymbolTable::SymbolTable(std::initializer_list<const ElfFile*> files) {
  for (const ElfFile* file : files) {
    if (file == nullptr) continue;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(file->elf(), section)) != nullptr;) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) == nullptr) continue;
      if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) {
        add_section(file->elf(), section, header.sh_link);
      }
    }
  }
  sized_.sort();
  unsized_.sort();
}

SymbolTable::SymbolTable(std::vector<LoggedFunction> functions) : logged_(std::move(functions)) {
  for (const LoggedFunction& function : logged_) {
    if (!function.name.empty())
      add({function.name.c_str(), function.local}, function.address, function.size_bytes);
  }
  sized_.sort();
  unsized_.sort();
}

void SymbolTable::add_section(Elf* elf, Elf_Scn* section, size_t names_section) {
  Elf_Data* data = elf_getdata(section, nullptr);
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC && symbol.st_shndx != SHN_UNDEF) continue;
    const char* name = elf_strptr(elf, names_section, symbol.st_name);
    if (name == nullptr || *name == '\0') continue;
    has_ada_ = has_ada_ || is_of_ada_runtime(name);
    if (symbol.st_shndx != SHN_UNDEF)
      add({name, GELF_ST_BIND(symbol.st_info) == STB_LOCAL}, symbol.st_value, symbol.st_size);
  }
}

void SymbolTable::add(Entry entry, uint64_t address, uint64_t size_bytes) {
  if (size_bytes > 0) {
    sized_.add(address, address + size_bytes, entry);
  } else {
    unsized_.add(address, address + 1, entry);
  }
}

std::vector<const char*> SymbolTable::names_holding(uint64_t address) const {
  std::vector<const char*> names;
  uint64_t innermost_start = 0;
  sized_.for_each_holding(address, [&](const RangeIndex<Entry>::Range& range) {
    if (range.start > innermost_start) names.clear();
    innermost_start = std::max(innermost_start, range.start);
    if (range.start == innermost_start) names.push_back(range.value.name);
  });
  return names;
}

const char* SymbolTable::best_name(const RangeIndex<Entry>& index, uint64_t address) {
  using Range = RangeIndex<Entry>::Range;
  // The innermost wins. Among aliases, the name that a caller would write: strdup, not __GI___strdup.
  const auto rank = [&](const Range& range) {
    std::string_view name = range.value.name;
    name = name.substr(0, name.find('@'));
    return std::tuple(address - range.start, range.value.local, name.find_first_not_of('_'), name.size(),
                      name);
  };
  const Range* best = nullptr;
  index.for_each_holding(address, [&](const Range& range) {
    if (best == nullptr || rank(range) < rank(*best)) best = &range;
  });
  return best != nullptr ? best->value.name : nullptr;
}

}  // namespace memlog
