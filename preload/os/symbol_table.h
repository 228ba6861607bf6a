// One loaded module's dynamic symbols, matched by the loader's rules.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace memlog::os {

struct Symbols {
  std::span<const ElfW(Sym)> entries;
  std::span<const char> names;  ///< Ends in a zero byte.
};

class SymbolTable {
 public:
  using Symbol = ElfW(Sym);

  explicit SymbolTable(const link_map& module);

  /// The definition to which the loader would bind a reference to `version` of `name`, or null. With no
  /// version, the one that dlsym would give.
  [[nodiscard]] const Symbol* find(std::string_view name, std::string_view version = {}) const;

  [[nodiscard]] Symbols all() const;

  /// Empty if it has none.
  [[nodiscard]] std::string_view version_of(const Symbol& symbol) const;
  [[nodiscard]] void* address_of(const Symbol& symbol) const;

 private:
  [[nodiscard]] bool matches(const Symbol& symbol, std::string_view name, std::string_view version) const;

  uintptr_t bias_;
  const Symbol* symbols_ = nullptr;
  const char* names_ = nullptr;
  size_t names_bytes_ = 0;
  const uint16_t* versions_ = nullptr;
  const char* version_definitions_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* sysv_hash_ = nullptr;
};

/// Where an entry of the module's dynamic section points to in memory.
uintptr_t dynamic_address(const link_map& module, const ElfW(Dyn) & entry);

}  // namespace memlog::os
