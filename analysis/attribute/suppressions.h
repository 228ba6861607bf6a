// Which never-freed blocks are left out of the leaks view.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "attribute/call_stacks.h"
#include "attribute/pattern_index.h"

namespace memlog {

/// LeakSanitizer's patterns: a substring, in which `*` is any run, a first `^` the start and `$` the end.
bool suppression_matches(std::string_view pattern, std::string_view name);

/// The user's `leak:PATTERN` lines.
class Suppressions {
 public:
  /// Throws Error.
  explicit Suppressions(std::span<const std::filesystem::path> files);

  [[nodiscard]] bool empty() const { return patterns_.empty(); }
  [[nodiscard]] bool cover(std::string_view name) const;
  /// For the allocation function itself, which is frame 0 to LeakSanitizer.
  [[nodiscard]] bool cover_entry(std::string_view name) const;

 private:
  std::vector<std::string> patterns_;
  PatternIndex index_;
};

/// Whether a language's runtime made the block once, for itself. Only the calls that the runtime made below
/// the program's innermost one count, so a block that the program's own code asked for is never one.
bool is_runtime_block(CallStacks& stacks, StackId stack);

}  // namespace memlog
