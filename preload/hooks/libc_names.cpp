// The C library's second names for its heap functions. Programs call them now and then, and so do allocators
// that are built on the C library's, whose blocks another hook has counted.
#include "hooks/allocator.h"
#include "hooks/next.h"
#include "recorder/heap.h"

namespace {

using memlog::next;
using memlog::unwind::Caller;

bool is_counted(Caller caller) { return next().sees_heap && !memlog::is_inner_call(caller.pc()); }

template <class Allocate>
[[gnu::always_inline]] inline void* allocate(size_t size, Caller caller, Allocate real) {
  return is_counted(caller) ? memlog::noting_allocation(size, caller, real) : real();
}

}  // namespace

extern "C" {

MEMLOG_EXPORT void* __libc_malloc(size_t size) {
  return allocate(size, MEMLOG_CALLER(), [=] { return next().__libc_malloc(size); });
}

MEMLOG_EXPORT void __libc_free(void* block) {
  if (is_counted(MEMLOG_CALLER())) memlog::note_free(block);
  next().__libc_free(block);
}

MEMLOG_EXPORT void* __libc_calloc(size_t count, size_t size) {
  return allocate(count * size, MEMLOG_CALLER(), [=] { return next().__libc_calloc(count, size); });
}

MEMLOG_EXPORT void* __libc_realloc(void* block, size_t size) {
  const Caller caller = MEMLOG_CALLER();
  const auto real = [=] { return next().__libc_realloc(block, size); };
  return is_counted(caller) ? memlog::noting_resize(block, size, size == 0, caller, real) : real();
}

MEMLOG_EXPORT void* __libc_memalign(size_t alignment, size_t size) {
  return allocate(size, MEMLOG_CALLER(), [=] { return next().__libc_memalign(alignment, size); });
}

MEMLOG_EXPORT void* __libc_valloc(size_t size) {
  return allocate(size, MEMLOG_CALLER(), [=] { return next().__libc_valloc(size); });
}

MEMLOG_EXPORT void* __libc_pvalloc(size_t size) {
  return allocate(size, MEMLOG_CALLER(), [=] { return next().__libc_pvalloc(size); });
}

}  // extern "C"
