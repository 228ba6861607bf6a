// The tracer's memory comes straight from the kernel, and is counted so that RSS can leave it out.
#pragma once

#include <cstddef>
#include <cstdint>

namespace memlog::os {

size_t page_bytes();

/// Zeroed, resident pages, or null.
void* map_private(size_t size_bytes);
void unmap_private(void* start, size_t size_bytes);

/// Zeroed pages that take memory only when touched, or null. The caller counts those that it touches.
void* reserve_private(size_t size_bytes);
void count_touched(int64_t change_bytes);
void unmap_reserved(void* start, size_t size_bytes);

/// A resident part of a file, at any offset, or null.
void* map_shared(int descriptor, uint64_t offset, size_t size_bytes);
void unmap_shared(void* start, size_t size_bytes);
/// A forked child inherits the shared mappings, but none of their pages.
void forget_shared_pages();

/// Puts throwaway memory in place of the pages that hold these bytes.
bool detach_pages(const void* start, size_t size_bytes = 1);

uint64_t own_resident_bytes();
uint64_t own_peak_bytes();
/// Called whenever those two change: before the pages come, and after they have gone. A fork clears it.
inline void (*on_own_memory_change)() = nullptr;

/// Asks the kernel, so it never faults.
bool is_readable(uintptr_t address);

}  // namespace memlog::os
