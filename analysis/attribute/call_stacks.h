// Stacks as attribution sees them: each location's functions, and which of them are wrappers.
#pragma once

#include <deque>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "attribute/rules.h"
#include "attribute/wrappers.h"
#include "model/catalog.h"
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
  CallStacks(const Catalog& catalog, Symbolizer& symbolizer, std::span<const Rule> rules)
      : catalog_(catalog), symbolizer_(symbolizer), rules_(rules) {}

  /// Innermost first, and valid for this object's life. The C runtime's have no inlined functions or lines:
  /// it is on every stack, and unpacking its debug information would take as long as the rest of a report.
  std::span<const Call> calls_at(LocationId location);

  /// The stack's calls, innermost first, until `wanted` holds for one. That one, or null.
  template <class Predicate>
  const Call* find(StackId stack, Predicate wanted) {
    for (; stack != StackId::empty; stack = catalog_.stacks[stack].caller) {
      for (const Call& call : calls_at(catalog_.stacks[stack].location)) {
        if (wanted(call)) return &call;
      }
    }
    return nullptr;
  }

  /// The innermost call that is neither a wrapper nor part of one, or null.
  const Call* allocating_call(StackId stack);

  Wrapper wrapper_kind_of(const Symbol& symbol, ModuleId module);

  [[nodiscard]] std::string_view module_path(ModuleId module) const { return catalog_.modules[module].path; }
  [[nodiscard]] std::string_view module_name(ModuleId module) const {
    return file_name_of(module_path(module));
  }

 private:
  const Catalog& catalog_;
  Symbolizer& symbolizer_;
  std::span<const Rule> rules_;
  std::deque<Symbol> inferred_;
  std::vector<std::vector<Call>> calls_;                         ///< By location.
  std::unordered_map<std::string_view, Wrapper> kinds_by_name_;  ///< For functions that weren't inlined.
};

}  // namespace memlog
