#include "os/own_mappings.h"

#include <sys/mman.h>

#include <algorithm>

#include "os/memory.h"
#include "os/system_call.h"

namespace memlog::os {
namespace {

constinit OwnMapping table[2048];

// These order nothing.
std::atomic<uint32_t> places_used;
std::atomic<bool> avoids_locking;

char* map(size_t size_bytes, int descriptor, uint64_t offset) {
  // A mapping that starts as one page can be unlocked before it grows.
  const bool starts_small = avoids_locking.load(std::memory_order_relaxed);
  const size_t first_bytes = starts_small ? page_bytes() : size_bytes;
  const int flags = descriptor >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;
  const long first = call(SYS_mmap, 0, first_bytes, PROT_READ | PROT_WRITE, flags, descriptor, offset);
  if (first < 0) return nullptr;
  if (!starts_small) return reinterpret_cast<char*>(first);
  call(SYS_munlock, first, first_bytes);
  const long grown = call(SYS_mremap, first, first_bytes, size_bytes, MREMAP_MAYMOVE);
  if (grown < 0) call(SYS_munmap, first, first_bytes);
  return grown < 0 ? nullptr : reinterpret_cast<char*>(grown);
}

}  // namespace

OwnMapping* OwnMapping::create(size_t size_bytes, int descriptor, uint64_t offset) {
  for (OwnMapping& place : table) {
    uint32_t none = 0;
    if (place.user_count_.load(std::memory_order_relaxed) != 0 ||
        !place.user_count_.compare_exchange_strong(none, changing, std::memory_order_acquire))
      continue;
    const auto needed = static_cast<uint32_t>(&place - table + 1);
    for (uint32_t used = 0; used < needed && !places_used.compare_exchange_weak(used, needed);) {
    }
    char* start = map(size_bytes, descriptor, offset);
    if (start == nullptr) {
      place.user_count_.store(0, std::memory_order_release);
      return nullptr;
    }
    place.is_of_file_.store(descriptor >= 0, std::memory_order_relaxed);
    place.is_retired_.store(false, std::memory_order_relaxed);
    place.offset_.store(offset, std::memory_order_relaxed);
    place.start_.store(start, std::memory_order_relaxed);
    place.size_bytes_.store(size_bytes, std::memory_order_relaxed);
    place.user_count_.store(1, std::memory_order_release);
    return &place;
  }
  return nullptr;
}

OwnMapping* OwnMapping::at(const void* address) {
  OwnMapping* found = use([address](const OwnMapping& mapping) {
    return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(mapping.start()) <
           mapping.size_bytes();
  });
  if (found != nullptr) found->release();
  return found;
}

std::span<OwnMapping> OwnMapping::all() { return {table, places_used.load(std::memory_order_relaxed)}; }

uint32_t OwnMapping::file_count() {
  return static_cast<uint32_t>(std::ranges::count_if(all(), &OwnMapping::is_current));
}

void OwnMapping::release_parents(const void* header) {
  // Each generation leaves a little behind, which the table gives up on before it fills.
  const bool is_crowded = all().size() > std::size(table) / 2;
  for (OwnMapping& mapping : all()) {
    if (!mapping.is_of_file() || mapping.size_bytes() == 0 || mapping.start() == header) continue;
    if (mapping.offset() == 0) mapping.retire();  // An ancestor's header.
    if (mapping.is_current()) call(SYS_munmap, mapping.start(), mapping.size_bytes());
    if (!mapping.is_current() && !is_crowded) continue;
    mapping.size_bytes_.store(0, std::memory_order_relaxed);
    mapping.user_count_.store(0, std::memory_order_release);
  }
}

void OwnMapping::avoid_locking() { avoids_locking.store(true, std::memory_order_relaxed); }

bool OwnMapping::add_user() {
  uint32_t count = user_count_.load(std::memory_order_relaxed);
  do {
    if (count == 0 || count == changing) return false;
  } while (!user_count_.compare_exchange_weak(count, count + 1, std::memory_order_acquire,
                                              std::memory_order_relaxed));
  return true;
}

void OwnMapping::release() {
  uint32_t count = user_count_.load(std::memory_order_relaxed);
  while (!user_count_.compare_exchange_weak(count, count == 1 ? changing : count - 1,
                                            std::memory_order_acq_rel, std::memory_order_relaxed)) {
  }
  if (count != 1) return;
  call(SYS_munmap, start(), size_bytes_.exchange(0, std::memory_order_relaxed));
  user_count_.store(0, std::memory_order_release);
}

}  // namespace memlog::os
