#include "symbols/data_symbols.h"

#include <gelf.h>

#include <algorithm>
#include <string_view>
#include <tuple>

namespace memlog {
namespace {

struct Candidate {
  uint64_t address;
  uint64_t size_bytes;
  std::string_view name;
};

bool is_writable(Elf* elf, size_t section) {
  GElf_Shdr header;
  return gelf_getshdr(elf_getscn(elf, section), &header) != nullptr && (header.sh_flags & SHF_WRITE) != 0;
}

void add_section(Elf* elf, Elf_Scn* section, size_t names_section, std::vector<Candidate>& candidates) {
  Elf_Data* data = elf_getdata(section, nullptr);
  GElf_Sym symbol;
  for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF) continue;
    const char* text = elf_strptr(elf, names_section, symbol.st_name);
    if (text == nullptr || *text == '\0' || symbol.st_size < sizeof(uint64_t)) continue;
    const std::string_view name(text);
    // The other _ZT names are type information and construction tables, which the loader writes only once.
    const bool is_wanted =
        name.starts_with("_ZT") ? name.starts_with("_ZTV") : is_writable(elf, symbol.st_shndx);
    if (is_wanted) candidates.push_back({symbol.st_value, symbol.st_size, name.substr(0, name.find('@'))});
  }
}

}  // namespace

std::vector<DataSymbol> read_data_symbols(std::span<const ElfFile* const> files) {
  std::vector<Candidate> candidates;
  for (const ElfFile* file : files) {
    if (file == nullptr) continue;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(file->elf(), section)) != nullptr;) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) != nullptr &&
          (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
        add_section(file->elf(), section, header.sh_link, candidates);
    }
  }
  // Among aliases, the name that a program would write: environ, not __environ.
  std::ranges::sort(candidates, {}, [](const Candidate& symbol) {
    return std::tuple(symbol.address, symbol.name.find_first_not_of('_'), symbol.name.size(), symbol.name);
  });
  std::vector<DataSymbol> symbols;
  for (const Candidate& symbol : candidates) {
    if (symbols.empty() || symbol.address - symbols.back().address >= symbols.back().size_bytes)
      symbols.push_back({symbol.address, symbol.size_bytes, std::string(symbol.name)});
  }
  return symbols;
}

}  // namespace memlog
