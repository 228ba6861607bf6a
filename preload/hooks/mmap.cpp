// The memory that the program maps for itself.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdarg>

#include "hooks/linked_allocator.h"
#include "hooks/next.h"
#include "hooks/optional.h"
#include "recorder/threads.h"

namespace {

using memlog::HeldStream;
using memlog::next;
using memlog::unwind::Caller;
namespace format = memlog::format;

uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

/// What the allocator maps is already counted as heap. Unmaps, like frees, are logged through a pause.
bool is_logged(Caller caller) {
  next();
  return !memlog::maps_for_heap(caller.pc()) &&
         memlog::gate.frees.load(std::memory_order_relaxed) != memlog::Takes::none;
}

/// The code that asks the kernel for heap may belong to an allocator that no hook sees.
void suspect_allocator(Caller caller) {
  if (!memlog::maps_for_heap(caller.pc()) && memlog::is_tracing())
    memlog::search_module_for_allocator(caller.pc());
}

void* move_break(void* (*real)(intptr_t), intptr_t change_bytes, Caller caller) {
  if (change_bytes > 0) suspect_allocator(caller);
  void* old_end = real(change_bytes);
  memlog::unwind::keep_frame();
  return old_end;
}

template <class Record>
void record_mapping(memlog::Stream& stream, const void* start, size_t size, Caller caller) {
  if (!memlog::is_recording()) return stream.write_in_order(format::Unmap{address_of(start), size});
  const uint32_t stack = stream.definitions().stack_of(caller);
  stream.set_scope(memlog::this_thread.scope);
  stream.write_in_order(Record{address_of(start), size, stack});
}

}  // namespace

extern "C" {

MEMLOG_EXPORT void* mmap(void* hint, size_t size, int protection, int flags, int descriptor,
                         off_t offset) noexcept {
  const Caller caller = MEMLOG_CALLER();
  void* start = next().mmap(hint, size, protection, flags, descriptor, offset);
  // jemalloc and mimalloc start with at least this much. CPython's own arenas are smaller.
  constexpr size_t least_arena_bytes = 2 << 20;
  if (size >= least_arena_bytes && (flags & (MAP_ANONYMOUS | MAP_SHARED)) == MAP_ANONYMOUS)
    suspect_allocator(caller);
  const HeldStream stream(start != MAP_FAILED && (flags & (MAP_ANONYMOUS | MAP_FIXED)) != 0 &&
                          is_logged(caller));
  if (stream && (flags & MAP_ANONYMOUS) != 0) record_mapping<format::Map>(*stream, start, size, caller);
  if (stream && (flags & MAP_ANONYMOUS) == 0) stream->write_in_order(format::Unmap{address_of(start), size});
  return start;
}

MEMLOG_EXPORT [[gnu::alias("mmap")]] void* mmap64(void*, size_t, int, int, int, off64_t) noexcept;

MEMLOG_EXPORT int munmap(void* start, size_t size) noexcept {
  const HeldStream stream(is_logged(MEMLOG_CALLER()));
  if (stream) stream->order();
  const int result = next().munmap(start, size);
  if (stream && result == 0) stream->write(format::Unmap{address_of(start), size});
  return result;
}

MEMLOG_EXPORT void* mremap(void* old_start, size_t old_size, size_t size, int flags, ...) noexcept {
  const Caller caller = MEMLOG_CALLER();
  va_list rest;
  va_start(rest, flags);
  void* wanted = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);

  const HeldStream stream(is_logged(caller));
  if (stream) stream->order();
  void* start = next().mremap(old_start, old_size, size, flags, wanted);
  if (!stream || start == MAP_FAILED) return start;
  stream->write(format::RemapFrom{address_of(old_start), (flags & MREMAP_DONTUNMAP) != 0 ? 0 : old_size});
  record_mapping<format::RemapTo>(*stream, start, size, caller);
  return start;
}

MEMLOG_EXPORT void* sbrk(intptr_t change_bytes) noexcept {
  return move_break(next().sbrk, change_bytes, MEMLOG_CALLER());
}

/// tcmalloc has an sbrk of its own, which calls this.
MEMLOG_EXPORT void* __sbrk(intptr_t change_bytes) noexcept {
  return move_break(next().__sbrk, change_bytes, MEMLOG_CALLER());
}

}  // extern "C"
