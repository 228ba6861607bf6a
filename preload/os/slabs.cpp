#include "os/slabs.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "os/memory.h"
#include "os/own_mappings.h"
#include "os/system_call.h"

namespace memlog::os {
namespace {

constexpr size_t pages_per_word = 64;
constexpr size_t max_words = 256;

/// In a slab's first page. A slab is never unmapped, but its free pages take no memory.
struct Slab {
  Slab* next;
  size_t word_count;
  /// A bit for each page in use. The release that clears a run pairs with the acquire that next sets it.
  std::atomic<uint64_t> used[max_words];
};

/// Each release that adds a slab pairs with the acquire of a search.
std::atomic<Slab*> slabs;

size_t pages_for(size_t size_bytes) {
  return std::max<size_t>((size_bytes + page_bytes() - 1) / page_bytes(), 1);
}

uint64_t run_of(size_t page_count) { return (uint64_t{1} << page_count) - 1; }

/// The first of `page_count` pages that it has marked as used, or -1.
int take_from(std::atomic<uint64_t>& word, size_t page_count) {
  uint64_t used = word.load(std::memory_order_relaxed);
  for (;;) {
    uint64_t starts = ~used;
    for (size_t i = 1; i < page_count && starts != 0; ++i) starts &= starts >> 1;
    if (starts == 0) return -1;
    const int first = std::countr_zero(starts);
    if (word.compare_exchange_weak(used, used | run_of(page_count) << first, std::memory_order_acquire,
                                   std::memory_order_relaxed))
      return first;
  }
}

bool add_slab(size_t word_count) {
  const OwnMapping* mapping = OwnMapping::create(word_count * pages_per_word * page_bytes());
  if (mapping == nullptr) return false;
  call(SYS_madvise, mapping->start(), mapping->size_bytes(), MADV_NOHUGEPAGE);
  count_touched(static_cast<int64_t>(page_bytes()));
  auto* slab = reinterpret_cast<Slab*>(mapping->start());
  slab->word_count = word_count;
  slab->used[0].store(1, std::memory_order_relaxed);
  while (
      !slabs.compare_exchange_weak(slab->next, slab, std::memory_order_release, std::memory_order_relaxed)) {
  }
  return true;
}

}  // namespace

void* take_slab_run(size_t size_bytes) {
  const size_t page_count = pages_for(size_bytes);
  for (;;) {
    size_t word_count = 0;
    for (Slab* slab = slabs.load(std::memory_order_acquire); slab != nullptr; slab = slab->next) {
      for (size_t word = 0; word < slab->word_count; ++word, ++word_count) {
        const int first = take_from(slab->used[word], page_count);
        if (first >= 0)
          return reinterpret_cast<char*>(slab) +
                 (word * pages_per_word + static_cast<size_t>(first)) * page_bytes();
      }
    }
    // Growing by a quarter makes few slabs, and leaves little address space unused.
    if (!add_slab(std::clamp<size_t>(word_count / 4, 1, max_words))) return nullptr;
  }
}

void give_back_slab_run(void* start, size_t size_bytes) {
  const size_t page_count = pages_for(size_bytes);
  // The kernel refuses to drop locked pages.
  if (call(SYS_madvise, start, page_count * page_bytes(), MADV_DONTNEED) != 0)
    std::memset(start, 0, page_count * page_bytes());
  for (Slab* slab = slabs.load(std::memory_order_acquire); slab != nullptr; slab = slab->next) {
    const size_t page =
        (reinterpret_cast<uintptr_t>(start) - reinterpret_cast<uintptr_t>(slab)) / page_bytes();
    if (page >= slab->word_count * pages_per_word) continue;
    slab->used[page / pages_per_word].fetch_and(~(run_of(page_count) << page % pages_per_word),
                                                std::memory_order_release);
    return;
  }
}

}  // namespace memlog::os
