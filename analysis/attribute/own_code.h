// Which code is the user's own: what `own` rules match, or else all that no system or package manager put
// there.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "attribute/call_stacks.h"
#include "attribute/innermost_match.h"

namespace memlog {

class OwnCode {
 public:
  OwnCode(const Catalog& catalog, CallStacks& stacks, Rules& rules, std::filesystem::path sysroot)
      : catalog_(catalog), stacks_(stacks), rules_(rules), sysroot_(std::move(sysroot)) {}

  /// No wrapper is anybody's own, nor is the code that starts a program.
  bool contains(const Call& call);

  /// The stack's innermost call in that code, or null.
  const Call* innermost_call(StackId stack);
  /// Says without reading the module, which spares a report the symbols of the system's libraries.
  bool may_lie_in(ModuleId module);

 private:
  bool has_any_module();
  const Call* call_at(LocationId location);
  bool is_library_source(const Call& call);
  bool is_installed(const std::string& path);
  [[nodiscard]] bool is_in_environment(const std::filesystem::path& path) const;

  const Catalog& catalog_;
  CallStacks& stacks_;
  Rules& rules_;
  std::filesystem::path sysroot_;
  InnermostMatch frames_;
  std::vector<std::optional<bool>> modules_;
  size_t first_possible_module_ = 0;
  std::unordered_map<std::string, bool> installed_;  ///< By path.
};

}  // namespace memlog
