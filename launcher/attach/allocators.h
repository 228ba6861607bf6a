// Recognizing an allocator in a module, whatever its prefix.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "launcher/attach/module_file.h"

namespace memlog::launcher {

struct FoundAllocator {
  std::string name;  ///< glibc, jemalloc and so on, or else the module's.
  RemoteSymbols symbols;
  std::set<std::string> prefixes;  ///< What comes before `malloc`, `mallocx` or `mi_malloc`.
  bool defines_malloc = false;
  bool wraps_like_redis = false;
  bool has_all_symbols = false;  ///< Not only the exported ones.
  /// It has the insides of one that we know, and so is no layer over another.
  bool is_self_contained = false;
  std::string obstacle;  ///< Why it can't be patched, or empty.

  /// The code that it may hold its locks in, as far as names tell.
  [[nodiscard]] Range code() const;
  /// The functions in which it asks the kernel for memory.
  [[nodiscard]] std::vector<Range> mappers() const;
};

/// Reading a module's constants takes longer than its symbols, but finds an allocator in a stripped one.
enum class Search : bool { symbols, constants_too };

std::optional<FoundAllocator> find_allocator_in(const LoadedModule& module, RemoteSymbols exports,
                                                const LoadedFile& file, Search search);

}  // namespace memlog::launcher
