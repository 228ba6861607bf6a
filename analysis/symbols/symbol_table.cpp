#include "symbols/symbol_table.h"

#include <gelf.h>

#include <string_view>
#include <tuple>

namespace memlog {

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

void SymbolTable::add_section(Elf* elf, Elf_Scn* section, size_t names_section) {
  Elf_Data* data = elf_getdata(section, nullptr);
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    const char* name = elf_strptr(elf, names_section, symbol.st_name);
    if (name == nullptr || *name == '\0') continue;
    const Entry entry{name, GELF_ST_BIND(symbol.st_info) == STB_LOCAL};
    if (symbol.st_size > 0) {
      sized_.add(symbol.st_value, symbol.st_value + symbol.st_size, entry);
    } else {
      unsized_.add(symbol.st_value, symbol.st_value + 1, entry);
    }
  }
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
