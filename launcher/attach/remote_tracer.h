// The tracer in another process.
#pragma once

#include <string>
#include <vector>

#include "launcher/attach/modules.h"

namespace memlog::launcher {

class RemoteTracer {
 public:
  /// Throws Obstacle if it is of another version.
  RemoteTracer(const Memory& memory, const LoadedModule& module);

  /// As it is now.
  [[nodiscard]] patching::Control control() const {
    return memory_.read<patching::Control>(control_address_);
  }
  [[nodiscard]] uintptr_t control_address() const { return control_address_; }
  [[nodiscard]] const LoadedModule& module() const { return module_; }
  [[nodiscard]] const RemoteSymbols& exports() const { return exports_; }

  struct Function {
    std::string symbol;
    uintptr_t address;
    patching::HookKind hook;
  };
  /// The allocators' functions that it can count, the usual names first.
  [[nodiscard]] const std::vector<Function>& functions() const { return functions_; }
  [[nodiscard]] uintptr_t hook(patching::HookKind kind) const { return hooks_.at(static_cast<size_t>(kind)); }

 private:
  const Memory& memory_;
  LoadedModule module_;
  RemoteSymbols exports_;
  uintptr_t control_address_;
  std::vector<Function> functions_;
  std::vector<uintptr_t> hooks_;
};

}  // namespace memlog::launcher
