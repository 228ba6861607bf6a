// The tracer's memory comes straight from the kernel, and is counted so that RSS can leave it out.
#pragma once

#include <cstddef>
#include <cstdint>

namespace memlog::os {

size_t page_bytes();

/// Zeroed, resident pages, or null. These two take no lock.
void* map_private(size_t size_bytes);
void unmap_private(void* start, size_t size_bytes);

/// For memory in the library's own image.
void count_touched(int64_t change_bytes);

/// A resident part of the log, at any offset, or null.
void* map_shared(int descriptor, uint64_t offset, size_t size_bytes);
void unmap_shared(void* start, size_t size_bytes);
/// A forked child inherits the shared mappings, but none of their pages.
void forget_shared_pages();

/// Puts throwaway memory in place of the pages that hold these bytes.
bool detach_pages(const void* start, size_t size_bytes = 1);
/// The same for all of the shared mapping at `address`. False if the tracer has none there.
bool detach_shared(const void* address);

uint64_t own_resident_bytes();
uint64_t own_peak_bytes();
/// Called whenever those two change: before the pages come, and after they have gone. A fork clears it.
inline void (*on_own_memory_change)() = nullptr;

/// Asks the kernel, so it never faults.
bool is_readable(uintptr_t address);

}  // namespace memlog::os
