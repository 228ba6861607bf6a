// Keeps the run's binaries open, so that their frames can be named after an upgrade has replaced them.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "keep/fold.h"

namespace memlog::launcher {

class HeldModules {
 public:
  /// From now on this process's symbolizers find what it holds.
  HeldModules();

  /// Opens those that are new. Returns whether one that has been replaced has frames without names.
  bool hold(const std::vector<keep::ModuleInUse>& modules);
  /// The paths that no longer lead to the file that is held.
  [[nodiscard]] std::set<std::string> replaced() const;

 private:
  /// The path, the build id and the time of the last change.
  std::map<std::tuple<std::string, std::string, uint64_t>, Descriptor> files_;
};

}  // namespace memlog::launcher
