// The variables and vtables of a module's .symtab and .dynsym.
#pragma once

#include <span>
#include <vector>

#include "model/catalog.h"
#include "symbols/elf_file.h"

namespace memlog {

/// By address, and one for each. Constants other than vtables are left out. Null files are passed over.
std::vector<DataSymbol> read_data_symbols(std::span<const ElfFile* const> files);

}  // namespace memlog
