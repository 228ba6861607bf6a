// Stacks as attribution sees them: each location's functions, and which of them are wrappers.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "attribute/innermost_match.h"
#include "attribute/rules.h"
#include "attribute/wrappers.h"
#include "model/stacks.h"
#include "symbols/symbolizer.h"

namespace memlog {

/// One function on a stack.
struct Call {
  enum class Origin : uint8_t {
    native,
    interpreted,  ///< A script's, which stands beside its interpreter's frame.
    generated,    ///< Code that was made as the program ran, with or without a name.
    cut,          ///< No function, but the mark of a stack that couldn't be followed further.
  };

  const Symbol* symbol = nullptr;
  LocationId location{};
  ModuleId module = ModuleId::none;
  Wrapper wrapper = Wrapper::none;
  bool in_c_runtime = false;
  Origin origin = Origin::native;

  [[nodiscard]] bool is_named() const { return !symbol->signature.empty(); }
  /// Generated code that is a runtime's own, and no function of a script.
  [[nodiscard]] bool is_stub() const { return symbol->language == "generated"; }
  [[nodiscard]] bool starts_thread() const { return is_start_function(symbol->function, in_c_runtime); }
};

class CallStacks {
 public:
  CallStacks(const Catalog& catalog, Symbolizer& symbolizer, Rules& rules, TagEdition edition)
      : catalog_(catalog), symbolizer_(symbolizer), rules_(rules), edition_(edition), wrappers_(edition) {}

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

  /// The innermost call that is neither a wrapper, nor part of one, nor an interpreted script's. Null if
  /// there is none but the thread's start.
  const Call* allocating_call(StackId stack);

  /// Whether this call of the stack runs before `main` or a thread's function. It need have no name.
  bool is_start(const Call& call, StackId stack);

  /// For a symbol of the location, which may be one that `calls_at` leaves out.
  Call call_of(const Symbol& symbol, LocationId location);

  /// What a tag calls the function: with those that have the same code, unless they are wrappers.
  std::string name_of(const Call& call);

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

  const Call* find_allocating_call(StackId stack);
  Wrapper wrapper_kind_of(const Symbol& symbol, ModuleId module);
  bool may_reach_wrapper(const StackLocations& rest);

  const Catalog& catalog_;
  Symbolizer& symbolizer_;
  Rules& rules_;
  TagEdition edition_;
  Wrappers wrappers_;
  Repeats repeats_;
  InnermostMatch known_frames_;
  std::deque<Symbol> inferred_;
  std::vector<std::vector<Call>> calls_;  ///< By location.
  // Several labels of one site are asked for in a row.
  StackId last_stack_ = StackId::empty;
  const Call* last_allocating_call_ = nullptr;
};

}  // namespace memlog
