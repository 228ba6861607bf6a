// Huge pages spare page faults, and an array that is read at random a miss of the TLB at nearly each read.
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <vector>

namespace memlog {

/// For those that lie wholly in the range, and are untouched. The kernel may have none.
inline void ask_for_huge_pages(void* memory, size_t size_bytes) {
  constexpr uintptr_t in_page = (2 << 20) - 1;
  const uintptr_t start = (reinterpret_cast<uintptr_t>(memory) + in_page) & ~in_page;
  const uintptr_t end = (reinterpret_cast<uintptr_t>(memory) + size_bytes) & ~in_page;
  if (start < end) madvise(reinterpret_cast<void*>(start), end - start, MADV_HUGEPAGE);
}

template <class Item>
std::vector<Item> room_in_huge_pages(size_t count) {
  std::vector<Item> items;
  items.reserve(count);
  ask_for_huge_pages(items.data(), count * sizeof(Item));
  return items;
}

template <class Item>
std::vector<Item> zeros_in_huge_pages(size_t count) {
  std::vector<Item> items = room_in_huge_pages<Item>(count);
  items.resize(count);
  return items;
}

}  // namespace memlog
