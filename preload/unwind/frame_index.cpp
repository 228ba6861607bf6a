#include "unwind/frame_index.h"

#include <algorithm>
#include <atomic>
#include <span>

#include "os/loaded_modules.h"
#include "os/memory.h"
#include "os/module_file.h"
#include "unwind/modules.h"

namespace memlog::unwind {
namespace {

struct Function {
  uintptr_t start;
  uintptr_t entry;
  bool operator<(const Function& other) const { return start < other.start; }
};

struct Index {
  /// The start of its module. The release store of that pairs with the acquire of a search.
  std::atomic<uintptr_t> module;
  Bounds section{0, 0};
  std::span<Function> functions;
};
constexpr uintptr_t being_built = 1;

/// Threads that meet a module together each build an index, so none waits.
constinit Index indexes[128] = {};

template <class Visit>
void for_each_function(Bounds section, Visit visit) {
  for (uintptr_t entry = section.start; entry != 0; entry = next_entry(entry, section)) {
    if (FrameDescription found; read_frame_description(entry, section, found) && found.function_bytes != 0)
      visit(Function{found.function_start, entry});
  }
}

void build(Index& index, const dl_find_object& module) {
  index.functions = {};
  const os::AddressRange listed = os::ModuleFile(*module.dlfo_link_map).section(".eh_frame");
  const uintptr_t start = listed.start + module.dlfo_link_map->l_addr;
  // The file may no longer be the one that was loaded.
  if (listed.size_bytes == 0 || !is_in_segment(module, {start, listed.size_bytes}, PF_R)) return;
  index.section = {start, start + listed.size_bytes};
  size_t count = 0;
  for_each_function(index.section, [&](Function /*function*/) { ++count; });
  auto* functions = static_cast<Function*>(count != 0 ? os::map_private(count * sizeof(Function)) : nullptr);
  if (functions == nullptr) return;
  index.functions = {functions, count};
  size_t filled = 0;
  for_each_function(index.section, [&](Function function) {
    if (filled < count) functions[filled++] = function;
  });
  // Not std::sort, which recurses.
  std::make_heap(functions, functions + count);
  std::sort_heap(functions, functions + count);
}

const Index* index_of(const dl_find_object& module) {
  const auto start = reinterpret_cast<uintptr_t>(module.dlfo_map_start);
  for (const Index& index : indexes) {
    if (index.module.load(std::memory_order_acquire) == start) return &index;
  }
  for (Index& index : indexes) {
    if (uintptr_t none = 0; !index.module.compare_exchange_strong(none, being_built)) continue;
    watch_module_at(start);
    build(index, module);
    index.module.store(start, std::memory_order_release);
    return &index;
  }
  return nullptr;
}

}  // namespace

uintptr_t find_indexed_entry(const dl_find_object& module, uintptr_t pc, Bounds& bounds) {
  const Index* index = index_of(module);
  if (index == nullptr) return 0;
  bounds = index->section;
  const auto after = std::upper_bound(index->functions.begin(), index->functions.end(), Function{pc, 0});
  return after != index->functions.begin() ? after[-1].entry : 0;
}

/// No stack passes through such a module, so no thread is searching its index.
void forget_unloaded_indexes() {
  for (Index& index : indexes) {
    const uintptr_t start = index.module.load(std::memory_order_acquire);
    if (start <= being_built || os::module_range_at(reinterpret_cast<void*>(start)).start == start) continue;
    os::unmap_private(index.functions.data(), index.functions.size_bytes());
    index.module.store(0, std::memory_order_release);
  }
}

}  // namespace memlog::unwind
