// Which variable, thread or mapping a word outside the heap belongs to.
#pragma once

#include <compare>
#include <string>

#include "graph/data_names.h"
#include "replay/snapshot_parts.h"

namespace memlog {

/// Equal for the same root in two snapshots, and for the same global in two processes.
struct RootName {
  RootKind kind = RootKind::global;
  std::string name;
  std::string module{};
  /// What tells it from others of its name and module: a thread's id, or a variable's address in its file.
  uint64_t number = 0;

  auto operator<=>(const RootName&) const = default;
};

/// `symbol` is the variable, if the root is a module's data and one covers the word.
RootName name_root(const Root& root, const DataSymbol* symbol, const ProcessInfo& process,
                   const Catalog& catalog, Attributor& attributor);

/// A root has a share only in what none of a lower rank reaches. Stacks and freed memory are full of
/// leftover pointers, one of which would make all of a global's tree or list look shared.
constexpr size_t rank_of(RootKind kind) {
  return kind == RootKind::unknown_blocks ? 2 : kind == RootKind::stack ? 1 : 0;
}
inline constexpr size_t rank_count = 3;

}  // namespace memlog
