// Runs of pages, cut from mappings that all threads share. A mapping of its own for each thread's caches
// would use up vm.max_map_count long before the program's threads did.
#pragma once

#include <cstddef>

namespace memlog::os {

inline constexpr size_t largest_slab_run_bytes = 128 << 10;

/// Zeroed pages, or null. Both take no lock.
void* take_slab_run(size_t size_bytes);
void give_back_slab_run(void* start, size_t size_bytes);

}  // namespace memlog::os
