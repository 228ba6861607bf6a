// Reads a loaded module's file, a little at a time. Reading the module itself would raise the program's RSS.
#pragma once

#include <link.h>

#include <algorithm>
#include <span>
#include <string_view>

#include "os/symbol_table.h"

#include "os/loaded_modules.h"

namespace memlog::os {

/// Empty if the file can't be read. Whatever lies outside a damaged file is left out.
class ModuleFile {
 public:
  explicit ModuleFile(const link_map& module);
  ~ModuleFile();
  ModuleFile(const ModuleFile&) = delete;
  ModuleFile& operator=(const ModuleFile&) = delete;

  /// A hash of which file it is, and of its size and time. 0 if it is empty.
  [[nodiscard]] uint32_t identity() const { return identity_; }

  /// Where a section that is loaded lies, as the file numbers addresses, or nothing.
  [[nodiscard]] AddressRange section(std::string_view name) const;

  [[nodiscard]] bool starts_with(std::string_view bytes) const {
    return std::string_view(bytes_.data(), bytes_.size()).starts_with(bytes);
  }

  /// Whoever reads a table should release its pages after each part of so many symbols.
  static constexpr size_t symbols_per_part = 2048;
  [[nodiscard]] Symbols symbols(uint32_t section_type = SHT_SYMTAB) const;
  void release_pages() const;

  /// Visits the C string that names each function of its full symbol table.
  template <class Visit>
  void for_each_function(Visit visit) const {
    const Symbols table = symbols();
    for (size_t i = 0; i < table.entries.size(); ++i) {
      const ElfW(Sym)& symbol = table.entries[i];
      if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
          symbol.st_name < table.names.size())
        visit(table.names.data() + symbol.st_name);
      if (i % symbols_per_part == symbols_per_part - 1) release_pages();
    }
  }

  /// Visits the segment that holds its strings, in parts that overlap by more than a short string.
  template <class Visit>
  void for_each_part_of_constants(Visit visit) const {
    const std::span<const char> all = constants();
    for (size_t at = 0; at < all.size(); at += part_bytes - overlap_bytes) {
      visit(std::string_view(all.data() + at, std::min(part_bytes, all.size() - at)));
      release_pages();
    }
  }

 private:
  static constexpr size_t part_bytes = 512 << 10;
  static constexpr size_t overlap_bytes = 256;

  [[nodiscard]] std::span<const char> constants() const;

  template <class Item>
  [[nodiscard]] std::span<const Item> items_at(uint64_t offset, uint64_t count) const;
  [[nodiscard]] ElfW(Ehdr) header() const;

  std::span<const char> bytes_;
  uint32_t identity_ = 0;
};

}  // namespace memlog::os
