// Memory that is mapped by whichever thread first needs it, and kept.
#pragma once

#include <atomic>

#include "os/memory.h"

namespace memlog::os {

/// Null if there is no memory. It comes zeroed from the kernel, so publishing it orders nothing.
template <class Item>
Item* map_once(std::atomic<Item*>& place, size_t size_bytes) {
  Item* held = place.load(std::memory_order_relaxed);
  if (held != nullptr) [[likely]]
    return held;
  auto* fresh = static_cast<Item*>(map_private(size_bytes));
  if (fresh == nullptr || place.compare_exchange_strong(held, fresh, std::memory_order_relaxed)) return fresh;
  unmap_private(fresh, size_bytes);
  return held;
}

}  // namespace memlog::os
