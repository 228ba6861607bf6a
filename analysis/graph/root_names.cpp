#include "graph/root_names.h"

#include <fmt/format.h>

#include "symbols/demangle.h"

namespace memlog {
namespace {

RootName of_thread(RootKind kind, std::string_view what, const HeapSnapshot::Region& region, uint32_t pid) {
  if (region.tid == 0) return {kind, fmt::format("{} of ended threads", what)};
  if (region.tid == pid) return {kind, fmt::format("{} of the main thread", what)};
  const std::string thread = region.name.empty() ? std::to_string(region.tid) : region.name;
  return {kind, fmt::format("{} of thread {}", what, thread), "", region.tid};
}

}  // namespace

RootName name_root(const Root& root, const DataSymbol* symbol, const ProcessInfo& process,
                   const Catalog& catalog, Attributor& attributor) {
  switch (root.kind) {
    case RegionKind::globals: {
      if (root.module == nullptr) return {RootKind::module_data, "globals of an unknown module"};
      const std::string module(file_name_of(catalog.modules[root.module->id].path));
      if (symbol == nullptr) return {RootKind::module_data, "unnamed globals of " + module, module};
      return {RootKind::global, demangle(symbol->name).function, module, symbol->address};
    }
    case RegionKind::stack:
    case RegionKind::registers: return of_thread(RootKind::stack, "stack", *root.region, process.pid);
    case RegionKind::thread_locals:
      return of_thread(RootKind::thread_locals, "thread-locals", *root.region, process.pid);
    case RegionKind::loader: return {RootKind::module_data, "the dynamic loader"};
    case RegionKind::heap: return {RootKind::unknown_blocks, "blocks that the log lacks"};
    default: break;
  }
  if (catalog.sites[root.site].stack != StackId::empty || catalog.sites[root.site].tag != NameId::none)
    return {RootKind::mapping, "mapping made by " + attributor.label(root.site, GroupBy::tag)};
  return {RootKind::mapping,
          root.region->name.empty() ? "anonymous mapping" : "mapping " + root.region->name};
}

}  // namespace memlog
