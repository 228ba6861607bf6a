// The C library's heap functions.
#include <malloc.h>

#include <cerrno>
#include <cstdlib>

#include "hooks/allocator.h"
#include "hooks/loader.h"
#include "hooks/next.h"
#include "recorder/heap.h"

namespace {

using memlog::next;

template <class Allocate>
[[gnu::always_inline]] inline void* noting_unless_inner(size_t size, memlog::unwind::Caller caller,
                                                        Allocate allocate) {
  if (memlog::is_inside_malloc) [[unlikely]]
    return allocate();
  return memlog::noting_allocation(size, caller, allocate);
}

}  // namespace

extern "C" {

MEMLOG_EXPORT void* malloc(size_t size) noexcept {
  return memlog::note_allocation(memlog::next_functions.malloc(size), size, MEMLOG_CALLER());
}

MEMLOG_EXPORT void free(void* block) noexcept {
  block = memlog::note_free(block);
  memlog::next_functions.free(block);
}

MEMLOG_EXPORT void* calloc(size_t count, size_t size) noexcept {
  const memlog::unwind::Caller caller = MEMLOG_CALLER();
  if (next().loader_code.contains(caller.pc())) [[unlikely]]
    memlog::on_loaders_calloc(size);
  return noting_unless_inner(count * size, caller,
                             [=] { return memlog::next_functions.calloc(count, size); });
}

MEMLOG_EXPORT void* realloc(void* block, size_t size) noexcept {
  next();
  return memlog::noting_resize(block, size, size == 0, MEMLOG_CALLER(),
                               [=] { return memlog::next_functions.realloc(block, size); });
}

/// A tail call to whichever realloc the program uses, as the C library's is.
MEMLOG_EXPORT void* reallocarray(void* block, size_t count, size_t size) noexcept {
  size_t total = 0;
  if (!__builtin_mul_overflow(count, size, &total)) return realloc(block, total);
  errno = ENOMEM;
  return nullptr;
}

MEMLOG_EXPORT int posix_memalign(void** result, size_t alignment, size_t size) noexcept {
  int error = 0;
  noting_unless_inner(size, MEMLOG_CALLER(), [&] {
    error = next().posix_memalign(result, alignment, size);
    return error == 0 ? *result : nullptr;
  });
  return error;
}

MEMLOG_EXPORT void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return noting_unless_inner(size, MEMLOG_CALLER(), [=] { return next().aligned_alloc(alignment, size); });
}

MEMLOG_EXPORT void* memalign(size_t alignment, size_t size) noexcept {
  return noting_unless_inner(size, MEMLOG_CALLER(), [=] { return next().memalign(alignment, size); });
}

MEMLOG_EXPORT void* valloc(size_t size) noexcept {
  return noting_unless_inner(size, MEMLOG_CALLER(), [=] { return next().valloc(size); });
}

MEMLOG_EXPORT void* pvalloc(size_t size) noexcept {
  return noting_unless_inner(size, MEMLOG_CALLER(), [=] { return next().pvalloc(size); });
}

}  // extern "C"
