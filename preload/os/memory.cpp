#include "os/memory.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "os/own_mappings.h"
#include "os/slabs.h"
#include "os/system_call.h"

namespace memlog::os {
namespace {

// Statistics only: they order nothing.
std::atomic<int64_t> private_bytes;
std::atomic<int64_t> shared_bytes;
std::atomic<uint64_t> peak_bytes;

/// Pages are counted for longer than they are resident, so that the program is never charged for them.
void count(std::atomic<int64_t>& counter, int64_t change_bytes) {
  counter.fetch_add(change_bytes, std::memory_order_relaxed);
  const uint64_t now_bytes = own_resident_bytes();
  uint64_t most_bytes = own_peak_bytes();
  while (most_bytes < now_bytes &&
         !peak_bytes.compare_exchange_weak(most_bytes, now_bytes, std::memory_order_relaxed)) {
  }
  if (on_own_memory_change != nullptr) on_own_memory_change();
}

/// Kernels before 5.14 refuse it, and take a fault for each page, which costs far more.
bool populate(void* start, size_t size_bytes) {
  return call(SYS_madvise, start, size_bytes, MADV_POPULATE_WRITE) == 0;
}

void* map_large(size_t size_bytes) {
  const OwnMapping* mapping = OwnMapping::create(size_bytes);
  if (mapping == nullptr) return nullptr;
  // Large tables are read at random, and would miss the TLB every time.
  constexpr size_t huge_page_bytes = 2 << 20;
  if (size_bytes >= huge_page_bytes) call(SYS_madvise, mapping->start(), size_bytes, MADV_HUGEPAGE);
  return mapping->start();
}

/// A few threads map just their own chunks, which takes the least address space. A crowd would use up
/// vm.max_map_count, so its mappings reach on over chunks yet to be claimed: the more there are, the further.
size_t window_bytes() {
  constexpr uint32_t most_exact_mappings = 64;
  constexpr uint32_t mappings_per_doubling = 64;
  const uint32_t count = OwnMapping::file_count();
  if (count < most_exact_mappings) return 0;
  return size_t{1} << std::min(20 + (count - most_exact_mappings) / mappings_per_doubling, 32U);
}

int64_t in_whole_pages(size_t size_bytes) {
  return static_cast<int64_t>((size_bytes + page_bytes() - 1) & ~(page_bytes() - 1));
}

}  // namespace

size_t page_bytes() { return getauxval(AT_PAGESZ); }

void* map_private(size_t size_bytes) {
  count_touched(in_whole_pages(size_bytes));
  void* start = size_bytes <= largest_slab_run_bytes ? take_slab_run(size_bytes) : map_large(size_bytes);
  if (start == nullptr) {
    count_touched(-in_whole_pages(size_bytes));
  } else if (!populate(start, size_bytes)) {
    std::memset(start, 0, size_bytes);
  }
  return start;
}

void unmap_private(void* start, size_t size_bytes) {
  if (start == nullptr) return;
  if (size_bytes <= largest_slab_run_bytes) {
    give_back_slab_run(start, size_bytes);
  } else {
    OwnMapping::at(start)->release();
  }
  count_touched(-in_whole_pages(size_bytes));
}

void count_touched(int64_t change_bytes) { count(private_bytes, change_bytes); }

void* map_shared(int descriptor, uint64_t offset, size_t size_bytes) {
  const size_t lead_bytes = offset % page_bytes();
  offset -= lead_bytes;
  const auto whole_bytes = static_cast<size_t>(in_whole_pages(lead_bytes + size_bytes));
  const size_t wide_bytes = offset != 0 ? window_bytes() : 0;
  const OwnMapping* mapping = nullptr;
  if (wide_bytes != 0)
    mapping = OwnMapping::use([=](const OwnMapping& other) { return other.has_part(offset, whole_bytes); });
  if (mapping == nullptr && wide_bytes > whole_bytes)
    mapping = OwnMapping::create(wide_bytes, descriptor, offset);
  if (mapping == nullptr) mapping = OwnMapping::create(whole_bytes, descriptor, offset);
  if (mapping == nullptr) return nullptr;
  char* pages = mapping->start() + (offset - mapping->offset());
  count(shared_bytes, static_cast<int64_t>(whole_bytes));
  populate(pages, whole_bytes);
  return pages + lead_bytes;
}

void unmap_shared(void* start, size_t size_bytes) {
  const size_t lead_bytes = reinterpret_cast<uintptr_t>(start) % page_bytes();
  const int64_t whole_bytes = in_whole_pages(lead_bytes + size_bytes);
  OwnMapping& mapping = *OwnMapping::at(start);
  if (mapping.size_bytes() > static_cast<size_t>(whole_bytes))
    call(SYS_madvise, static_cast<char*>(start) - lead_bytes, whole_bytes, MADV_DONTNEED);
  mapping.release();
  count(shared_bytes, -whole_bytes);
}

void forget_shared_pages() {
  on_own_memory_change = nullptr;
  shared_bytes.store(0, std::memory_order_relaxed);
  peak_bytes.store(own_resident_bytes(), std::memory_order_relaxed);
}

bool detach_pages(const void* start, size_t size_bytes) {
  if (OwnMapping* mapping = OwnMapping::at(start)) mapping->retire();
  const size_t lead_bytes = reinterpret_cast<uintptr_t>(start) % page_bytes();
  return call(SYS_mmap, reinterpret_cast<uintptr_t>(start) - lead_bytes, lead_bytes + size_bytes,
              PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1) >= 0;
}

bool detach_shared(const void* address) {
  const OwnMapping* mapping = OwnMapping::at(address);
  return mapping != nullptr && mapping->is_of_file() && detach_pages(mapping->start(), mapping->size_bytes());
}

uint64_t own_resident_bytes() {
  return static_cast<uint64_t>(private_bytes.load(std::memory_order_relaxed) +
                               shared_bytes.load(std::memory_order_relaxed));
}

uint64_t own_peak_bytes() { return peak_bytes.load(std::memory_order_relaxed); }

bool is_readable(uintptr_t address) {
  // The kernel reads the new mask before it finds that -1 is no way to apply one.
  return address >= 4096 && call(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(uint64_t)) == -EINVAL;
}

}  // namespace memlog::os
