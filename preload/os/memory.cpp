#include "os/memory.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <atomic>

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

void* map(uintptr_t start, size_t size_bytes, int flags, int descriptor = -1, uint64_t offset = 0) {
  const long result = call(SYS_mmap, start, size_bytes, PROT_READ | PROT_WRITE, flags, descriptor, offset);
  return result < 0 ? nullptr : reinterpret_cast<void*>(result);
}

int64_t in_whole_pages(size_t size_bytes) {
  return static_cast<int64_t>((size_bytes + page_bytes() - 1) & ~(page_bytes() - 1));
}

}  // namespace

size_t page_bytes() { return getauxval(AT_PAGESZ); }

void* map_private(size_t size_bytes) {
  constexpr size_t huge_page_bytes = 2 << 20;
  const bool is_huge = size_bytes >= huge_page_bytes;
  count_touched(in_whole_pages(size_bytes));
  void* start = map(0, size_bytes, MAP_PRIVATE | MAP_ANONYMOUS | (is_huge ? 0 : MAP_POPULATE));
  if (start != nullptr && is_huge) {
    // Large tables are read at random, and would miss the TLB every time.
    call(SYS_madvise, start, size_bytes, MADV_HUGEPAGE);
    call(SYS_madvise, start, size_bytes, MADV_POPULATE_WRITE);
  }
  if (start == nullptr) count_touched(-in_whole_pages(size_bytes));
  return start;
}

void unmap_private(void* start, size_t size_bytes) {
  if (start == nullptr) return;
  unmap_reserved(start, size_bytes);
  count_touched(-in_whole_pages(size_bytes));
}

void* reserve_private(size_t size_bytes) {
  void* start = map(0, size_bytes, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
  if (start != nullptr) call(SYS_madvise, start, size_bytes, MADV_NOHUGEPAGE);
  return start;
}

void count_touched(int64_t change_bytes) { count(private_bytes, change_bytes); }

void unmap_reserved(void* start, size_t size_bytes) { call(SYS_munmap, start, size_bytes); }

void* map_shared(int descriptor, uint64_t offset, size_t size_bytes) {
  const size_t lead_bytes = offset % page_bytes();
  auto* pages =
      static_cast<char*>(map(0, lead_bytes + size_bytes, MAP_SHARED, descriptor, offset - lead_bytes));
  if (pages == nullptr) return nullptr;
  count(shared_bytes, in_whole_pages(lead_bytes + size_bytes));
  // One call is far cheaper than a fault per page. Kernels before 5.14 refuse it, and take the faults.
  call(SYS_madvise, pages, lead_bytes + size_bytes, MADV_POPULATE_WRITE);
  return pages + lead_bytes;
}

void unmap_shared(void* start, size_t size_bytes) {
  const size_t lead_bytes = reinterpret_cast<uintptr_t>(start) % page_bytes();
  call(SYS_munmap, static_cast<char*>(start) - lead_bytes, lead_bytes + size_bytes);
  count(shared_bytes, -in_whole_pages(lead_bytes + size_bytes));
}

void forget_shared_pages() {
  on_own_memory_change = nullptr;
  shared_bytes.store(0, std::memory_order_relaxed);
  peak_bytes.store(own_resident_bytes(), std::memory_order_relaxed);
}

bool detach_pages(const void* start, size_t size_bytes) {
  const size_t lead_bytes = reinterpret_cast<uintptr_t>(start) % page_bytes();
  return map(reinterpret_cast<uintptr_t>(start) - lead_bytes, lead_bytes + size_bytes,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED) != nullptr;
}

uint64_t own_resident_bytes() {
  return static_cast<uint64_t>(private_bytes.load(std::memory_order_relaxed) +
                               shared_bytes.load(std::memory_order_relaxed));
}

uint64_t own_peak_bytes() { return peak_bytes.load(std::memory_order_relaxed); }

bool is_readable(uintptr_t address) {
  // The kernel reads the new mask before it finds that -1 is no way to apply one.
  return address >= 4096 && call(SYS_rt_sigprocmask, -1, address, nullptr, sizeof(uint64_t)) != -EFAULT;
}

}  // namespace memlog::os
