// The functions of a module's .symtab and .dynsym, by address.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

#include "model/catalog.h"
#include "symbols/elf_file.h"
#include "symbols/range_index.h"

namespace memlog {

class SymbolTable {
 public:
  /// The files must outlive the table. Null ones are passed over.
  explicit SymbolTable(std::initializer_list<const ElfFile*> files);
  explicit SymbolTable(std::vector<LoggedFunction> functions);
  SymbolTable(const SymbolTable&) = delete;
  SymbolTable& operator=(const SymbolTable&) = delete;

  /// Whether the module has or calls Ada's runtime.
  [[nodiscard]] bool has_ada() const { return has_ada_; }

  /// The linker's name for the function whose extent holds the address, or null.
  [[nodiscard]] const char* name_holding(uint64_t address) const { return best_name(sized_, address); }

  /// The linker's names for the same code as `name_holding`, that one included.
  [[nodiscard]] std::vector<const char*> names_holding(uint64_t address) const;

  /// The name of a function with no stated size, as assembly often has, that starts exactly here, or null.
  [[nodiscard]] const char* name_starting(uint64_t address) const { return best_name(unsized_, address); }

 private:
  struct Entry {
    const char* name;
    bool local;
  };

  void add_section(Elf* elf, Elf_Scn* section, size_t names_section);
  void add(Entry entry, uint64_t address, uint64_t size_bytes);
  static const char* best_name(const RangeIndex<Entry>& index, uint64_t address);

  std::vector<LoggedFunction> logged_;
  bool has_ada_ = false;
  RangeIndex<Entry> sized_;
  RangeIndex<Entry> unsized_;
};

}  // namespace memlog
