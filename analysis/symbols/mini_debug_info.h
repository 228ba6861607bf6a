// MiniDebugInfo: a stripped binary's symbol table, as an xz-compressed ELF file in .gnu_debugdata.
#pragma once

#include <memory>
#include <string>

#include "symbols/elf_file.h"

namespace memlog {

/// Null if the binary has none, or, with the cause in `problem`, if it is of no use.
std::unique_ptr<ElfFile> mini_debug_info_of(const ElfFile& binary, std::string& problem);

}  // namespace memlog
