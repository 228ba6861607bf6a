#include "launcher/attach/allocators.h"

#include <algorithm>
#include <initializer_list>

namespace memlog::launcher {
namespace {

/// A function that tells an allocator, under any prefix that ends in an underscore. The linker may have
/// dropped all but a few.
struct Anchor {
  std::string_view name;
  std::string_view allocator;
  std::string_view own_prefix{};  ///< The start of `name` that its other functions have too.
};

/// The first that is found names the allocator: tcmalloc has some of jemalloc's functions.
constexpr Anchor anchors[] = {
    {"tc_malloc", "tcmalloc"},
    {"tc_new", "tcmalloc"},
    {"TCMallocInternalMalloc", "tcmalloc"},
    {"mi_malloc", "mimalloc"},
    {"mi_malloc_aligned", "mimalloc"},
    {"mi_heap_malloc", "mimalloc"},
    {"mi_free", "mimalloc"},
    {"mallocx", "jemalloc"},
    {"sdallocx", "jemalloc"},
    {"mallctl", "jemalloc"},
    {"je_malloc", "jemalloc", "je_"},
    {"_rjem_malloc", "jemalloc", "_rjem_"},
    {"scalable_malloc", "tbbmalloc"},
    {"rpmalloc", "rpmalloc", "rp"},
    {"sn_malloc", "snmalloc", "sn_"},
};

bool ends_with_any(std::string_view name, std::initializer_list<std::string_view> ends) {
  return std::ranges::any_of(ends, [=](std::string_view end) { return name.ends_with(end); });
}

bool contains_any(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [=](std::string_view part) { return name.find(part) != std::string_view::npos; });
}

void recognize(FoundAllocator& found) {
  const Anchor* best = std::end(anchors);
  for (const RemoteSymbol& function : found.symbols.functions()) {
    for (const Anchor& anchor : anchors) {
      if (!function.name.ends_with(anchor.name)) continue;
      const std::string prefix(function.name.substr(0, function.name.size() - anchor.name.size()));
      // jemalloc takes any prefix at all, and nothing else has a mallctl.
      if (!prefix.empty() && !prefix.ends_with('_') && anchor.name != "mallctl") continue;
      found.prefixes.insert(prefix + std::string(anchor.own_prefix));
      best = std::min(best, &anchor);
    }
    found.is_self_contained |= ends_with_any(
        function.name, {"mallctl", "malloc_default", "_mi_malloc_generic", "mi_option_get", "tc_version"});
  }
  if (best != std::end(anchors)) found.name = best->allocator;
  found.defines_malloc = found.symbols.has("malloc") && found.symbols.has("free");
  found.wraps_like_redis = found.name == "jemalloc" && found.symbols.has("zmalloc_used_memory");
  if (found.defines_malloc) found.prefixes.insert("");
}

std::string_view allocator_by_messages(const LoadedFile& file) {
  for (const patching::Sign& sign : patching::allocator_messages) {
    if (file.has_constant(sign.text)) return sign.allocator;
  }
  return {};
}

/// It may hide some of an allocator's functions, or all.
void look_into_stripped(FoundAllocator& found, const LoadedFile& file) {
  found.name = allocator_by_messages(file);
  if (found.name.empty()) return;
  found.is_self_contained = true;
  if (file.add_debug_symbols_to(found.symbols)) return recognize(found);
  // Rust frees by functions that are not exported, so every block would look leaked.
  if (!found.defines_malloc || file.has_constant("/rustc/"))
    found.obstacle = "it is stripped. Keep its symbols, or install its debug package";
}

}  // namespace

Range FoundAllocator::code() const {
  uintptr_t start = UINTPTR_MAX;
  uintptr_t end = 0;
  for (const RemoteSymbol& function : symbols.functions()) {
    const std::string_view own = function.name;
    const bool is_its = own == "malloc" || own == "free" || own == "calloc" || own == "realloc" ||
                        own.starts_with("je_") || own.starts_with("_rjem_") || own.starts_with("mi_") ||
                        own.starts_with("_mi_") || own.starts_with("_Znw") || own.starts_with("_Zna") ||
                        own.starts_with("_Zdl") || own.starts_with("_Zda") ||
                        contains_any(own, {"tcmalloc", "tcache_", "malloc_mutex"});
    // Those that run seldom are set apart, among the program's.
    if (!is_its || contains_any(own, {".cold", "_GLOBAL__", "mi_process_"})) continue;
    start = std::min(start, function.range.start);
    end = std::max(end, function.range.start + function.range.size_bytes);
  }
  return end != 0 ? Range{start, end - start} : Range{};
}

std::vector<Range> FoundAllocator::mappers() const {
  std::vector<Range> ranges;
  for (const RemoteSymbol& function : symbols.functions()) {
    const std::string_view whole = function.name.substr(0, function.name.find('.'));
    const bool maps =
        name == "jemalloc"   ? ends_with_any(whole, {"pages_map", "pages_boot", "pages_map_slow",
                                                     "pages_commit", "pages_commit_impl", "os_pages_trim"})
        : name == "mimalloc" ? contains_any(whole, {"unix_mmap", "mi_prim_alloc", "mi_os_mem_alloc"})
                             : name == "tcmalloc" && contains_any(whole, {"SysAllocator5Alloc"});
    // A call may be a function's last instruction.
    if (maps) ranges.push_back({function.range.start + 1, function.range.size_bytes});
  }
  return ranges;
}

std::optional<FoundAllocator> find_allocator_in(const LoadedModule& module, RemoteSymbols exports,
                                                const LoadedFile& file, Search search) {
  FoundAllocator found;
  found.symbols = std::move(exports);
  if (found.symbols.has("gnu_get_libc_version")) {
    found.name = "glibc";
    found.prefixes = {""};
    found.defines_malloc = found.is_self_contained = true;
    return found;
  }
  found.has_all_symbols = file.add_symbols_to(found.symbols);
  recognize(found);
  if (!found.has_all_symbols && found.name.empty() &&
      (found.defines_malloc || search == Search::constants_too))
    look_into_stripped(found, file);
  if (found.name.empty() && !found.defines_malloc) return std::nullopt;
  if (found.name.empty()) found.name = module.name();
  return found;
}

}  // namespace memlog::launcher
