// A graph's arrays are read at random, and with small pages nearly each read also misses the TLB.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <vector>

namespace memlog {

/// `count` zeros, in huge pages where the kernel has them.
template <class Item>
std::vector<Item> zeros_in_huge_pages(size_t count) {
  constexpr uintptr_t in_page = (2 << 20) - 1;
  std::vector<Item> items;
  items.reserve(count);
  const uintptr_t start = (reinterpret_cast<uintptr_t>(items.data()) + in_page) & ~in_page;
  const uintptr_t end = (reinterpret_cast<uintptr_t>(items.data()) + count * sizeof(Item)) & ~in_page;
  if (start < end) madvise(reinterpret_cast<void*>(start), end - start, MADV_HUGEPAGE);
  items.resize(count);
  return items;
}

}  // namespace memlog
