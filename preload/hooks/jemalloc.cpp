// jemalloc's own functions. Exporting them makes a program that probes for them believe that it has
// jemalloc, so where there is none they work on the standard calls. sallocx and nallocx are here only for
// such programs.
#include <cstring>

#include "hooks/next.h"
#include "recorder/heap.h"

namespace {

using memlog::next;

size_t alignment_in(int flags) { return size_t{1} << (flags & 0x3f); }
bool wants_zeros(int flags) { return (flags & 0x40) != 0; }
size_t usable_size(const void* block) { return next().malloc_usable_size(const_cast<void*>(block)); }

void* emulated_mallocx(size_t size, int flags) {
  void* block = nullptr;
  const size_t alignment = alignment_in(flags);
  if (alignment <= sizeof(void*)) block = next().malloc(size);
  if (alignment > sizeof(void*) && next().posix_memalign(&block, alignment, size) != 0) return nullptr;
  if (block != nullptr && wants_zeros(flags)) std::memset(block, 0, usable_size(block));
  return block;
}

void* emulated_rallocx(void* block, size_t size, int flags) {
  if (alignment_in(flags) <= sizeof(void*) && !wants_zeros(flags) && size != 0)
    return next().realloc(block, size);
  void* moved = emulated_mallocx(size, flags);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, block, size < usable_size(block) ? size : usable_size(block));
  next().free(block);
  return moved;
}

}  // namespace

extern "C" {

MEMLOG_EXPORT void* mallocx(size_t size, int flags) {
  const auto real = next().mallocx != nullptr ? next().mallocx : emulated_mallocx;
  return memlog::noting_allocation(size, MEMLOG_CALLER(), [=] { return real(size, flags); });
}

MEMLOG_EXPORT void* rallocx(void* block, size_t size, int flags) {
  const auto real = next().rallocx != nullptr ? next().rallocx : emulated_rallocx;
  return memlog::noting_resize(block, size, false, MEMLOG_CALLER(), [=] { return real(block, size, flags); });
}

/// Resizes in place, to between `size` and `size + extra`. Success counts as a realloc does.
MEMLOG_EXPORT size_t xallocx(void* block, size_t size, size_t extra, int flags) {
  const size_t usable =
      next().xallocx != nullptr ? next().xallocx(block, size, extra, flags) : usable_size(block);
  if (usable < size) return usable;
  memlog::note_free(block);
  memlog::note_allocation(block, usable - size < extra ? usable : size + extra, MEMLOG_CALLER());
  return usable;
}

MEMLOG_EXPORT void dallocx(void* block, int flags) {
  memlog::note_free(block);
  next().dallocx != nullptr ? next().dallocx(block, flags) : next().free(block);
}

MEMLOG_EXPORT void sdallocx(void* block, size_t size, int flags) {
  memlog::note_free(block);
  next().sdallocx != nullptr ? next().sdallocx(block, size, flags) : next().free(block);
}

MEMLOG_EXPORT size_t sallocx(const void* block, int flags) {
  return next().sallocx != nullptr ? next().sallocx(block, flags) : usable_size(block);
}

MEMLOG_EXPORT size_t nallocx(size_t size, int flags) {
  return next().nallocx != nullptr ? next().nallocx(size, flags) : size;
}

}  // extern "C"
