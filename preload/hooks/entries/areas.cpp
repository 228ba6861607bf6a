#include "hooks/entries/areas.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <span>
#include <utility>

#include "os/system_call.h"

namespace memlog {
namespace {

using patching::Area;

/// Half of a jump's reach. The module's own size has the other half.
constexpr uintptr_t reach_bytes = 1U << 30;

/// The kernel takes the hint if that place is free, and otherwise picks one.
uintptr_t map_near(uintptr_t module, uintptr_t hint) {
  const long result =
      os::call(SYS_mmap, hint, Area::size_bytes, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (result < 0) return 0;
  const auto start = static_cast<uintptr_t>(result);
  if (std::min(start - module, module - start) < reach_bytes) return start;
  os::call(SYS_munmap, start, Area::size_bytes);
  return 0;
}

/// Below the module if it can be, since an executable's heap grows upwards from it.
uintptr_t map_area(uintptr_t module) {
  constexpr uintptr_t step_bytes = 1 << 20;
  const uintptr_t middle = module - module % step_bytes;
  uintptr_t start = map_near(module, control.free_place);
  for (uintptr_t by = step_bytes; start == 0 && by < std::min(reach_bytes, middle); by += step_bytes)
    start = map_near(module, middle - by);
  for (uintptr_t by = step_bytes; start == 0 && by < reach_bytes; by += step_bytes)
    start = map_near(module, middle + by);
  return start;
}

}  // namespace

// The table orders nothing: an area's contents come from the launcher, through the kernel.
const Area* area_of(uintptr_t module) {
  for (Area& area : control.areas) {
    if (std::atomic_ref(area.module).load(std::memory_order_relaxed) == module) return &area;
  }
  return nullptr;
}

Area* add_area(uintptr_t module) {
  for (Area& area : control.areas) {
    uintptr_t none = 0;
    if (!std::atomic_ref(area.module).compare_exchange_strong(none, module, std::memory_order_relaxed))
      continue;
    area.start = map_area(module);
    return &area;
  }
  return nullptr;
}

void unmap_area(Area& area) {
  if (area.start != 0) os::call(SYS_munmap, std::exchange(area.start, 0), Area::size_bytes);
}

void remove_area(Area& area) {
  unmap_area(area);
  std::atomic_ref(area.module).store(0, std::memory_order_relaxed);
}

bool is_patched_mapper(uintptr_t pc) {
  return std::ranges::any_of(std::span(control.mappers, control.mapper_count),
                             [=](const auto& code) { return code.contains(pc); });
}

}  // namespace memlog
