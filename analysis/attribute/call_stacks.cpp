#include "attribute/call_stacks.h"

#include <algorithm>

#include "symbols/cpp_names.h"

namespace memlog {
namespace {

/// Whether a function that is no wrapper by its own name is part of the wrapper that called it. The C
/// runtime's named functions count too, so that installing its debug symbols moves no memory between tags.
bool is_part_of(const Call& callee, const Call& wrapper) {
  if (wrapper.wrapper == Wrapper::invoker) return false;
  if (callee.is_named()) return callee.in_c_runtime && wrapper.in_c_runtime;
  return wrapper.wrapper == Wrapper::allocator || callee.module == wrapper.module;
}

/// The lambda that a thread's or a std::function's entry point runs, or nothing.
std::string_view lambda_run_by(std::string_view function) {
  TemplateName name = split_template(function);
  if (name.name == "std::thread::_State_impl" && name.rest == "::_M_run") {
    while (name.name != "std::tuple" && name.arguments.size() == 1) name = split_template(name.arguments[0]);
  } else if (name.name == "std::_Function_handler" && name.rest == "::_M_invoke" && !name.arguments.empty()) {
    name.arguments.erase(name.arguments.begin());
  } else {
    return {};
  }
  return !name.arguments.empty() && name.arguments[0].ends_with('}') ? name.arguments[0] : std::string_view();
}

}  // namespace

std::span<const Call> CallStacks::calls_at(LocationId location) {
  if (index_of(location) >= calls_.size()) calls_.resize(catalog_.locations.size());
  std::vector<Call>& calls = calls_[index_of(location)];
  if (!calls.empty()) return calls;

  const ModuleId module = catalog_.locations[location].module;
  const bool in_c_runtime = is_c_runtime(module_name(module));
  const std::span<const Symbol> symbols =
      in_c_runtime ? std::span(&symbolizer_.function_at(location), 1) : symbolizer_.symbols_at(location);
  // Without debug information, a lambda inlined into the library's code shows only in that code's name.
  if (symbols.size() == 1 && symbols[0].file.empty()) {
    if (const std::string name(lambda_run_by(symbols[0].function)); !name.empty()) {
      const Symbol& lambda = inferred_.emplace_back(Symbol{name, name, "", 0, true});
      calls.push_back({&lambda, location, module, wrapper_kind_of(lambda, module), in_c_runtime});
    }
  }
  for (const Symbol& symbol : symbols) {
    calls.push_back({&symbol, location, module, wrapper_kind_of(symbol, module), in_c_runtime});
  }
  return calls;
}

/// Spares the stacks of a stripped program from being searched to their ends.
bool CallStacks::may_reach_wrapper(const StackLocations& rest) {
  const auto is_known = [&](LocationId location) {
    const Call& call = calls_at(location).front();
    return call.wrapper != Wrapper::none || call.in_c_runtime || call.is_named();
  };
  const std::optional<LocationId> known = known_frames_.find(catalog_, rest, is_known);
  return known && (calls_at(*known).front().wrapper != Wrapper::none || repeats_.has_met(*known));
}

const Call* CallStacks::allocating_call(StackId stack) {
  // The innermost of a run of calls that a wrapper further out may yet turn out to own.
  const Call* candidate = nullptr;
  bool only_unnamed_runtime = true;
  find_with_rest(stack, [&](const Call& call, const StackLocations& rest) {
    // A program can reach the C library's unnamed functions only by a tail call, as from fopen.
    if (only_unnamed_runtime && !call.in_c_runtime) candidate = nullptr;
    only_unnamed_runtime &= call.in_c_runtime && !call.is_named();

    if (call.wrapper != Wrapper::none) {
      if (candidate != nullptr && !is_part_of(*candidate, call)) return true;
      candidate = nullptr;
      return false;
    }
    if (candidate == nullptr) candidate = &call;
    // A wrapper's helpers don't call back out of the C runtime, as qsort and a thread's start do.
    if (call.in_c_runtime) return !candidate->in_c_runtime;
    if (call.is_named()) return true;
    return candidate == &call && calls_at(call.location).size() == 1 && !may_reach_wrapper(rest);
  });
  return candidate;
}

Wrapper CallStacks::wrapper_kind_of(const Symbol& symbol, ModuleId module) {
  const std::string_view file = is_c_runtime(module_name(module)) ? std::string_view() : symbol.file;
  if (is_allocator_module(module_name(module)) ||
      std::ranges::any_of(rules_.matching(symbol.function, file, module_path(module)), &Rule::skips))
    return Wrapper::allocator;
  if (symbol.inlined || symbol.signature.empty()) return wrapper_kind(symbol);
  auto [entry, is_new] = kinds_by_name_.try_emplace(symbol.signature);
  if (is_new) entry->second = wrapper_kind(symbol);
  return entry->second;
}

}  // namespace memlog
