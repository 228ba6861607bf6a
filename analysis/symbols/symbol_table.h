// The functions of a module's .symtab and .dynsym, by address.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>

#include "symbols/elf_file.h"
#include "symbols/range_index.h"

namespace memlog {

class SymbolTable {
 public:
  /// The files must outlive the table. Null ones are passed over.
  explicit SymbolTable(std::initializer_list<const ElfFile*> files);

  /// The linker's name for the function whose extent holds the address, or null.
  [[nodiscard]] const char* name_holding(uint64_t address) const { return best_name(sized_, address); }

  /// The name of a function with no stated size, as assembly often has, that starts exactly here, or null.
  [[nodiscard]] const char* name_starting(uint64_t address) const { return best_name(unsized_, address); }

 private:
  struct Entry {
    const char* name;
    bool local;
  };

  void add_section(Elf* elf, Elf_Scn* section, size_t names_section);
  static const char* best_name(const RangeIndex<Entry>& index, uint64_t address);

  RangeIndex<Entry> sized_;
  RangeIndex<Entry> unsized_;
};

}  // namespace memlog
