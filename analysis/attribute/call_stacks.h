// Stacks as attribution sees them: each location's functions, and which of them are wrappers.
#pragma once

#include <deque>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "attribute/innermost_match.h"
#include "attribute/rules.h"
#include "attribute/wrappers.h"
#include "model/stacks.h"
#include "symbols/symbolizer.h"

namespace memlog {

/// One function on a stack.
struct Call {
  const Symbol* symbol = nullptr;
  LocationId location{};
  ModuleId module = ModuleId::none;
  Wrapper wrapper = Wrapper::none;
  bool in_c_runtime = false;

  [[nodiscard]] bool is_named() const { return !symbol->signature.empty(); }
};

class CallStacks {
 public:
  CallStacks(const Catalog& catalog, Symbolizer& symbolizer, Rules& rules)
      : catalog_(catalog), symbolizer_(symbolizer), rules_(rules) {}

  /// Innermost first, and valid for this object's life. The C runtime's have no inlined functions or lines:
  /// it is on every stack, and unpacking its debug information would take as long as the rest of a report.
  std::span<const Call> calls_at(LocationId location);

  /// The stack's calls, innermost first, until `wanted` holds for one. That one, or null. It passes over the
  /// repeats of a location, which a folded stack doesn't know, so that folding changes no answer.
  template <class Predicate>
  const Call* find(StackId stack, Predicate wanted) {
    return find_with_rest(stack,
                          [&](const Call& call, const StackLocations& /*rest*/) { return wanted(call); });
  }

  /// The innermost call that is neither a wrapper nor part of one, or null.
  const Call* allocating_call(StackId stack);

  Wrapper wrapper_kind_of(const Symbol& symbol, ModuleId module);

  [[nodiscard]] std::string_view module_path(ModuleId module) const { return catalog_.modules[module].path; }
  [[nodiscard]] std::string_view module_name(ModuleId module) const {
    return file_name_of(module_path(module));
  }

 private:
  /// `rest` starts at the call's own location.
  template <class Predicate>
  const Call* find_with_rest(StackId stack, Predicate wanted) {
    repeats_.start_stack();
    for (StackLocations rest(catalog_, stack); rest != StackLocations::end(); ++rest) {
      if (repeats_.meet(*rest)) continue;
      for (const Call& call : calls_at(*rest)) {
        if (wanted(call, rest)) return &call;
      }
    }
    return nullptr;
  }

  bool may_reach_wrapper(const StackLocations& rest);

  const Catalog& catalog_;
  Symbolizer& symbolizer_;
  Rules& rules_;
  Repeats repeats_;
  InnermostMatch known_frames_;
  std::deque<Symbol> inferred_;
  std::vector<std::vector<Call>> calls_;                         ///< By location.
  std::unordered_map<std::string_view, Wrapper> kinds_by_name_;  ///< For functions that weren't inlined.
};

}  // namespace memlog
