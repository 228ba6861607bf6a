// The program that a process runs, as far as attaching needs to know it.
#pragma once

#include <optional>
#include <vector>

#include "launcher/attach/modules.h"

namespace memlog::launcher {

/// A picture of one moment, but for the memory.
struct Image {
  /// Waits for the loader of a program that has only just started. Throws Obstacle.
  explicit Image(pid_t process);
  Image(const Image&) = delete;
  Image& operator=(const Image&) = delete;

  /// Takes the picture again.
  void refresh();
  [[nodiscard]] const LoadedModule* module_at(uintptr_t address) const;
  [[nodiscard]] const LoadedModule* tracer() const;

  pid_t pid;
  pid_t tid;  ///< One that is alive.
  Memory memory;
  std::vector<Mapping> mappings;
  std::vector<LoadedModule> modules;
  /// In the loader's order of lookup, from the executable up to the C library.
  std::vector<LoadedModule> first_modules;
  LoadedModule loader;
  RemoteSymbols c_library;

 private:
  bool find_first_modules();
};

}  // namespace memlog::launcher
