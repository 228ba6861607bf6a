// The modules of another process, read from its memory: a service outlives the upgrade of its libraries'
// files.
#pragma once

#include <elf.h>

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/attach/target.h"

namespace memlog::launcher {

struct LoadedModule {
  Mapping first_mapping;
  uintptr_t bias = 0;
  Range range;
  Range code;
  uintptr_t dynamic = 0;  ///< The address of its dynamic section, by which the tracer knows it.
  Elf64_Phdr thread_locals{};

  [[nodiscard]] std::string name() const;
};

/// Of every namespace. One that is being loaded or unloaded may be missing.
std::vector<LoadedModule> find_modules(const Memory& memory, const std::vector<Mapping>& mappings);

struct RemoteSymbol {
  std::string_view name;
  Range range;
};

/// Functions and variables, at their addresses in the process.
class RemoteSymbols {
 public:
  RemoteSymbols() = default;
  /// Those that the module exports.
  RemoteSymbols(const Memory& memory, const LoadedModule& module);
  RemoteSymbols(RemoteSymbols&&) = default;
  RemoteSymbols& operator=(RemoteSymbols&&) = default;

  /// Leaves out any that lie outside the module, as the tracer points some at its hooks.
  void add(const LoadedModule& module, const std::vector<Elf64_Sym>& table, std::string names);

  [[nodiscard]] const std::vector<RemoteSymbol>& functions() const { return functions_; }
  /// 0 if there is none.
  [[nodiscard]] uintptr_t address(std::string_view name) const { return range(name).start; }
  [[nodiscard]] Range range(std::string_view name) const;
  [[nodiscard]] bool has(std::string_view name) const { return address(name) != 0; }

 private:
  std::deque<std::string> names_;
  std::vector<RemoteSymbol> functions_;
  std::vector<RemoteSymbol> variables_;
};

}  // namespace memlog::launcher
