// The memory that the program maps for itself.
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <cstdarg>

#include "hooks/linked_allocator.h"
#include "hooks/next.h"
#include "hooks/optional.h"
#include "os/mappings.h"
#include "os/shared_memory.h"
#include "python/interpreter.h"
#include "recorder/threads.h"

namespace {

using memlog::HeldStream;
using memlog::next;
using memlog::os::Source;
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

void record_moved_pages(memlog::Stream& stream, const void* start, size_t size, Caller caller) {
  if (!memlog::is_recording()) return stream.write_in_order(format::Unmap{address_of(start), size});
  const uint32_t stack = stream.definitions().stack_of(caller);
  stream.set_scope(memlog::this_thread.scope);
  stream.write_in_order(format::RemapTo{address_of(start), size, stack});
}

bool is_usable(int protection) { return (protection & (PROT_READ | PROT_WRITE | PROT_EXEC)) != 0; }

/// Until some pages are only reserved, a change of protection can add no memory. A thread can only commit
/// pages that it has learnt of from the one that set this.
std::atomic<bool> has_reserved;

struct NewPages {
  const void* start;
  size_t size;
  Source source;
  off_t offset;
  int protection;
};

void record_new_pages(memlog::Stream& stream, const NewPages& pages, Caller caller) {
  const uintptr_t address = address_of(pages.start);
  const bool is_reserved = !is_usable(pages.protection);
  if (!pages.source.is_memory || (!is_reserved && !memlog::is_recording()))
    return stream.write_in_order(format::Unmap{address, pages.size});
  const uint32_t stack = is_reserved ? 0 : stream.definitions().stack_of(caller);
  stream.set_scope(memlog::this_thread.scope);
  if (pages.source.object != 0)
    stream.write_in_order(format::Share{pages.source.object, static_cast<uint64_t>(pages.offset)});
  if (!is_reserved) return stream.write_in_order(format::Map{address, pages.size, stack});
  has_reserved.store(true, std::memory_order_relaxed);
  stream.write_in_order(format::Reserve{address, pages.size});
}

void record_all_reservations(memlog::Stream& stream) {
  static constinit memlog::os::Path buffer;  // One thread comes here, perhaps on a small signal stack.
  memlog::os::find_mapping(buffer, [&](const memlog::os::Mapping& mapping) {
    if (mapping.is_reserved && (mapping.name.empty() || mapping.name.starts_with("[anon:")))
      stream.write_in_order(format::Reserve{mapping.start, mapping.end - mapping.start});
    return false;
  });
}

/// A forked child's log starts with no mappings, so before its first commit it is told what the parent had
/// reserved.
void prepare_for_protection(int protection, Caller caller) {
  static std::atomic<uint32_t> told_lineage = 1;  // That of a process that was not forked.
  if (!is_usable(protection) || !has_reserved.load(std::memory_order_relaxed)) return;
  const uint32_t lineage = memlog::is_tracing() ? memlog::process.lineage : 0;
  const HeldStream stream(told_lineage.load(std::memory_order_relaxed) != lineage && is_logged(caller));
  if (stream && told_lineage.exchange(lineage, std::memory_order_relaxed) != lineage)
    record_all_reservations(*stream);
}

void record_protection(const void* start, size_t size, int protection, Caller caller) {
  const bool may_add = has_reserved.load(std::memory_order_relaxed) && memlog::is_recording();
  const HeldStream stream(is_logged(caller) && (may_add || !is_usable(protection)));
  if (!stream) return;
  if (is_usable(protection)) {
    const uint32_t stack = stream->definitions().stack_of(caller);
    stream->set_scope(memlog::this_thread.scope);
    stream->write_in_order(format::Commit{address_of(start), size, stack});
  } else {
    has_reserved.store(true, std::memory_order_relaxed);
    stream->write_in_order(format::Decommit{address_of(start), size});
  }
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
  if (start == MAP_FAILED || !is_logged(caller)) return start;
  Source source =
      (flags & MAP_ANONYMOUS) != 0 ? Source{.is_memory = true} : memlog::os::source_of_descriptor(descriptor);
  // What is written to a private mapping is copied.
  if ((flags & MAP_SHARED) == 0 && (protection & PROT_WRITE) != 0) source.object = 0;
  const HeldStream stream(source.is_memory || (flags & MAP_FIXED) != 0);
  if (stream) record_new_pages(*stream, {start, size, source, offset, protection}, caller);
  return start;
}

MEMLOG_EXPORT [[gnu::alias("mmap")]] void* mmap64(void*, size_t, int, int, int, off64_t) noexcept;

MEMLOG_EXPORT int munmap(void* start, size_t size) noexcept {
  const HeldStream stream(is_logged(MEMLOG_CALLER()));
  if (stream) stream->order();
  memlog::python::forget_pages(start, size);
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
  record_moved_pages(*stream, start, size, caller);
  return start;
}

MEMLOG_EXPORT int mprotect(void* start, size_t size, int protection) noexcept {
  prepare_for_protection(protection, MEMLOG_CALLER());
  const int result = next().mprotect(start, size, protection);
  if (result == 0) record_protection(start, size, protection, MEMLOG_CALLER());
  memlog::unwind::keep_frame();
  return result;
}

MEMLOG_EXPORT int pkey_mprotect(void* start, size_t size, int protection, int key) noexcept {
  prepare_for_protection(protection, MEMLOG_CALLER());
  const int result = next().pkey_mprotect(start, size, protection, key);
  if (result == 0) record_protection(start, size, protection, MEMLOG_CALLER());
  memlog::unwind::keep_frame();
  return result;
}

MEMLOG_EXPORT void* shmat(int id, const void* wanted, int flags) noexcept {
  const Caller caller = MEMLOG_CALLER();
  void* start = next().shmat(id, wanted, flags);
  if (const HeldStream stream(start != MAP_FAILED && is_logged(caller)); stream) {
    record_new_pages(*stream,
                     {start, memlog::os::segment_bytes(id), memlog::os::source_of_segment(id), 0, PROT_READ},
                     caller);
  }
  return start;
}

MEMLOG_EXPORT int shmdt(const void* start) noexcept {
  const HeldStream stream(is_logged(MEMLOG_CALLER()));
  if (stream) stream->order();
  const int result = next().shmdt(start);
  if (stream && result == 0) stream->write(format::Detach{address_of(start)});
  return result;
}

MEMLOG_EXPORT void* sbrk(intptr_t change_bytes) noexcept {
  return move_break(next().sbrk, change_bytes, MEMLOG_CALLER());
}

/// tcmalloc has an sbrk of its own, which calls this.
MEMLOG_EXPORT void* __sbrk(intptr_t change_bytes) noexcept {
  return move_break(next().__sbrk, change_bytes, MEMLOG_CALLER());
}

}  // extern "C"
