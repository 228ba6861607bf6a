#include "attribute/call_stacks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/shown_name.h"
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

Call::Origin origin_of(const Symbol& symbol, ModuleId id, const Module& module) {
  using enum Call::Origin;
  if (module.is_script) return symbol.language == "python" ? interpreted : generated;
  if (id != ModuleId::none) return native;
  return symbol.function.starts_with('[') ? cut : generated;
}

}  // namespace

Call CallStacks::call_of(const Symbol& symbol, LocationId location) {
  const ModuleId module = catalog_.locations[location].module;
  const Call::Origin origin = origin_of(symbol, module, catalog_.modules[module]);
  const bool in_c_runtime = origin == Call::Origin::native && is_c_runtime(module_name(module));
  return {&symbol, location, module, wrapper_kind_of(symbol, module), in_c_runtime, origin};
}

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
      calls.push_back(call_of(lambda, location));
    }
  }
  for (const Symbol& symbol : symbols) calls.push_back(call_of(symbol, location));
  return calls;
}

/// Spares the stacks of a stripped program from being searched to their ends.
bool CallStacks::may_reach_wrapper(const StackLocations& rest) {
  const auto is_known = [&](LocationId location) {
    const Call& call = calls_at(location).front();
    if (call.origin == Call::Origin::interpreted) return false;
    return call.wrapper != Wrapper::none || call.in_c_runtime || call.is_named();
  };
  const std::optional<LocationId> known = known_frames_.find(catalog_, rest, is_known);
  return known && (calls_at(*known).front().wrapper != Wrapper::none || repeats_.has_met(*known));
}

bool CallStacks::is_start(const Call& call, StackId stack) {
  if (call.is_named()) return call.starts_thread();
  // Without symbols they are known by their places: on either side of __libc_start_main, which is exported,
  // or the last two of another thread's stack.
  const Call* callee = nullptr;
  const Call* caller = nullptr;
  bool is_past = false;
  const bool has_more_callers = find(stack, [&](const Call& next) {
                                  if (caller != nullptr) return true;
                                  if (is_past) caller = &next;
                                  is_past = is_past || &next == &call;
                                  if (!is_past) callee = &next;
                                  return false;
                                }) != nullptr;
  const auto is_named_start = [](const Call* other) {
    return other != nullptr && other->in_c_runtime && other->starts_thread();
  };
  if (caller == nullptr) return call.in_c_runtime || is_named_start(callee);
  const bool is_called_by_first = !has_more_callers && caller->in_c_runtime && !caller->is_named();
  return call.in_c_runtime && (is_called_by_first || is_named_start(caller));
}

const Call* CallStacks::allocating_call(StackId stack) {
  if (std::exchange(last_stack_, stack) == stack) return last_allocating_call_;
  const Call* call = find_allocating_call(stack);
  // Of the unnamed, only the C library's: the first function of a stripped program may be all that it has.
  const bool may_be_start = call != nullptr && edition_ != TagEdition::first &&
                            (call->is_named() || module_name(call->module).starts_with("libc.so"));
  return last_allocating_call_ = may_be_start && is_start(*call, stack) ? nullptr : call;
}

const Call* CallStacks::find_allocating_call(StackId stack) {
  // The innermost of a run of calls that a wrapper further out may yet turn out to own.
  const Call* candidate = nullptr;
  bool only_unnamed_runtime = true;
  find_with_rest(stack, [&](const Call& call, const StackLocations& rest) {
    if (call.origin == Call::Origin::interpreted || call.origin == Call::Origin::cut) return false;
    // A program can reach the C library's unnamed functions only by a tail call, as from fopen.
    if (only_unnamed_runtime && !call.in_c_runtime) candidate = nullptr;
    only_unnamed_runtime &= call.in_c_runtime && !call.is_named();

    if (call.wrapper != Wrapper::none) {
      if (candidate != nullptr && !is_part_of(*candidate, call)) return true;
      candidate = nullptr;
      return false;
    }
    if (candidate == nullptr) candidate = &call;
    if (call.origin == Call::Origin::generated) return true;
    // A wrapper's helpers don't call back out of the C runtime, as qsort and a thread's start do.
    if (call.in_c_runtime) return !candidate->in_c_runtime;
    if (call.is_named()) return true;
    return candidate == &call && calls_at(call.location).size() == 1 && !may_reach_wrapper(rest);
  });
  return candidate;
}

Wrapper CallStacks::wrapper_kind_of(const Symbol& symbol, ModuleId module) {
  const std::string_view name = module_name(module);
  const std::string_view file = is_c_runtime(name) ? std::string_view() : symbol.file;
  if (std::ranges::any_of(rules_.matching(symbol, file, module_path(module)), &Rule::skips))
    return Wrapper::allocator;
  if (catalog_.modules[module].is_script) return Wrapper::none;
  return is_allocator_module(name) ? Wrapper::allocator : wrappers_.kind_of(symbol, name);
}

std::string CallStacks::name_of(const Call& call) {
  constexpr size_t most_named = 4;
  const Symbol& symbol = *call.symbol;
  if (edition_ == TagEdition::first && !symbol.linker_name.empty()) return symbol.linker_name;
  if (edition_ == TagEdition::first || symbol.twins.empty() || call.wrapper != Wrapper::none)
    return symbol.function;
  std::vector<std::string> names{symbol.function};
  for (const std::string& twin : symbol.twins) {
    const Symbol other{.function = twin, .signature = twin, .file = "", .rust = symbol.rust};
    if (wrappers_.kind_of(other, module_name(call.module)) == Wrapper::none) names.push_back(twin);
  }
  std::ranges::sort(names);
  if (names.size() > most_named + 1) {
    names[most_named] = fmt::format("{} more", names.size() - most_named);
    names.resize(most_named + 1);
  }
  return fmt::to_string(fmt::join(names, twin_separator));
}

}  // namespace memlog
