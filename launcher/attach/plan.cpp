#include "launcher/attach/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

namespace memlog::launcher {
namespace {

using patching::HookKind;

constexpr std::string_view standard_names[] = {"malloc",   "free",           "calloc",
                                               "realloc",  "posix_memalign", "aligned_alloc",
                                               "memalign", "valloc",         "pvalloc"};

bool is_standard(std::string_view name) { return std::ranges::count(standard_names, name) != 0; }
bool is_operator(std::string_view name) { return name.starts_with("_Z"); }

/// Whether a function of this name, with no prefix, is the allocator's. The program may have a strdup too.
bool is_allocators(std::string_view name, const FoundAllocator& allocator) {
  if (is_operator(name)) return true;
  if (allocator.name == "glibc") return is_standard(name);
  // zlib has a zcalloc too.
  if (name.starts_with('z') || name.starts_with("valkey_")) return allocator.wraps_like_redis;
  const bool is_marked = name.ends_with("allocx") || name.starts_with("mi_") || name.starts_with("tc_") ||
                         name.starts_with("je_") || name.starts_with("scalable_");
  return is_marked || (allocator.defines_malloc && (is_standard(name) || allocator.is_self_contained));
}

struct Chosen {
  RemoteSymbol symbol;
  const RemoteTracer::Function* known;
};

/// By address, since one function may have many names.
std::map<uintptr_t, Chosen> choose_functions(const RemoteTracer& tracer, const FoundAllocator& allocator) {
  std::unordered_multimap<std::string_view, const RemoteSymbol*> by_name;
  for (const RemoteSymbol& symbol : allocator.symbols.functions()) {
    // The linker gives this ending to a static function that another of its parts calls.
    by_name.emplace(symbol.name.substr(0, symbol.name.find(".lto_priv.")), &symbol);
  }
  std::set<std::string> prefixes = allocator.prefixes;
  prefixes.insert("");
  std::map<uintptr_t, Chosen> chosen;
  for (const RemoteTracer::Function& known : tracer.functions()) {
    for (const std::string& prefix : prefixes) {
      if (known.hook == HookKind::slow_path && allocator.name != "jemalloc") continue;
      if (prefix.empty() && !is_allocators(known.symbol, allocator)) continue;
      auto [first, last] = by_name.equal_range(prefix + known.symbol);
      // jemalloc's private functions have one more prefix.
      if (first == last && known.hook == HookKind::slow_path)
        std::tie(first, last) = by_name.equal_range(prefix + "je_" + known.symbol);
      for (auto entry = first; entry != last; ++entry)
        chosen.try_emplace(entry->second->range.start, Chosen{*entry->second, &known});
    }
  }
  return chosen;
}

HookKind hook_for(const RemoteTracer::Function& function, const FoundAllocator& allocator, Wanted wanted) {
  if (!allocator.is_self_contained) return HookKind::preserving;
  // An operator may be the C++ runtime's, on top of the C library's malloc.
  if (is_operator(function.symbol) && !allocator.defines_malloc) return HookKind::general;
  return wanted.snapshots && function.hook == HookKind::allocate ? HookKind::allocate_and_clear
                                                                 : function.hook;
}

std::string code_of(const Memory& memory, Range function) {
  constexpr size_t longest_bytes = 1 << 20;
  return memory.read_up_to(function.start,
                           std::min(function.size_bytes, longest_bytes) + Prologue::lookahead_bytes);
}

Prologue prologue_of(const RemoteSymbol& symbol, std::string_view code) {
  try {
    return {symbol.range, code};
  } catch (const Obstacle& obstacle) {
    throw Obstacle(fmt::format("{} can't be patched: {}", symbol.name, obstacle.what()));
  }
}

/// The C library's allocator is one object file, whose static functions lie among these.
Range code_of_glibcs_allocator(const RemoteSymbols& symbols) {
  uintptr_t start = UINTPTR_MAX;
  uintptr_t end = 0;
  for (const char* name :
       {"malloc", "free", "calloc", "realloc", "posix_memalign", "malloc_trim", "malloc_info"}) {
    const Range function = symbols.range(name);
    if (function.start == 0) continue;
    start = std::min(start, function.start);
    end = std::max(end, function.start + function.size_bytes);
  }
  constexpr uintptr_t largest_bytes = 64 << 10;
  return end - start <= largest_bytes ? Range{start, end - start} : Range{};
}

}  // namespace

ModulePlan plan_allocator(const Memory& memory, const RemoteTracer& tracer, const LoadedModule& module,
                          const FoundAllocator& allocator, Wanted wanted) {
  if (!allocator.obstacle.empty()) throw Obstacle(allocator.obstacle);
  ModulePlan plan{.module = module, .mappers = allocator.mappers()};
  const bool is_glibc = allocator.name == "glibc";
  if (is_glibc) {
    plan.own_code = code_of_glibcs_allocator(allocator.symbols);
    plan.tracer_code = tracer.module().code;
  }
  const std::map<uintptr_t, Chosen> chosen = choose_functions(tracer, allocator);
  // The tracer may have pointed the C library's names at its hooks, which then see every call.
  if (chosen.empty() && !is_glibc) throw Obstacle("none of its functions is known");
  for (const auto& [address, function] : chosen) {
    const std::string code = code_of(memory, function.symbol.range);
    if (function.symbol.range.size_bytes < jump_bytes &&
        chosen.contains(Prologue::forwarded_to(function.symbol.range, code).value_or(0)))
      continue;
    const HookKind kind = hook_for(*function.known, allocator, wanted);
    plan.functions.push_back({prologue_of(function.symbol, code), tracer.hook(kind), function.known->address,
                              kind == HookKind::preserving});
  }
  return plan;
}

void plan_exported_hooks(ModulePlan& plan, const Memory& memory, const RemoteTracer& tracer,
                         const RemoteSymbols& c_library, std::span<const std::string_view> names) {
  for (const std::string_view name : names) {
    const RemoteSymbol symbol{name, c_library.range(name)};
    if (symbol.range.start != 0)
      plan.functions.push_back(
          {prologue_of(symbol, code_of(memory, symbol.range)), tracer.exports().address(name), 0});
  }
}

}  // namespace memlog::launcher
