#include "snapshot/layout.h"

#include <pthread.h>

#include <algorithm>

#include "os/mappings.h"
#include "os/own_mappings.h"
#include "recorder/threads.h"

namespace memlog::snapshot {
namespace {

using format::RegionKind;

uintptr_t end_of(os::AddressRange range) { return range.start + range.size_bytes; }
uintptr_t page_end(uintptr_t address) { return (address + os::page_bytes() - 1) & ~(os::page_bytes() - 1); }

bool is_anonymous(std::string_view name) {
  return name.empty() || name == "[heap]" || name.starts_with("[stack") || name.starts_with("[anon") ||
         name.starts_with("/anon_hugepage");
}

bool is_shared_memory(std::string_view name) {
  return name.starts_with("/dev/zero") || name.starts_with("/dev/shm/") || name.starts_with("/memfd:") ||
         name.starts_with("/SYSV");
}

/// Reading a device's memory may do something, and a shared file's addresses would mean nothing to its next
/// user.
bool may_hold_pointers(const os::Mapping& mapping) {
  if (!mapping.is_readable) return false;
  if (is_anonymous(mapping.name)) return true;
  if (!mapping.is_writable) return false;
  return is_shared_memory(mapping.name) ||
         (!mapping.is_shared && mapping.name.starts_with('/') && !mapping.name.starts_with("/dev/"));
}

/// The size of the heap that glibc has made for a thread's arena at `start`, or 0 if this is something else.
uintptr_t glibc_heap_bytes(uintptr_t start, uintptr_t alignment) {
  struct Header {
    uintptr_t arena;
    uintptr_t previous;
    uintptr_t size_bytes;
    uintptr_t writable_bytes;
  };
  if (!os::is_readable(start)) return 0;
  const Header header = *reinterpret_cast<const Header*>(start);
  // An arena follows the header of its first heap.
  const uintptr_t arena_offset = header.arena % alignment;
  const bool is_heap = arena_offset >= sizeof header && arena_offset <= 4 * sizeof header &&
                       header.previous % alignment == 0 && header.size_bytes != 0 &&
                       header.size_bytes <= header.writable_bytes && header.writable_bytes <= alignment &&
                       header.writable_bytes % os::page_bytes() == 0;
  return is_heap ? header.writable_bytes : 0;
}

}  // namespace

bool Layout::read(const Stop& stop, const Origins& origins) {
  knows_threads_ = list_libc_threads(libc_threads_);
  read_areas("/proc/self/maps");
  // That is empty once the first thread has ended, and emulators know no other.
  if (areas_.size() == 0) read_areas("/proc/thread-self/maps");
  for (const os::OwnMapping& own : os::OwnMapping::all()) {
    const auto start = reinterpret_cast<uintptr_t>(own.start());
    claim(start, page_end(start + own.size_bytes()), RegionKind::tracer);
  }
  find_modules();
  for (const LibcThread& thread : libc_threads_) claim_thread(thread, stop);
  if (origins.has_glibcs_allocator) {
    claim_glibcs_heaps();
  } else {
    for (Area& area : areas_) {
      if (area.is_anonymous && !first_stack_.contains(area.start)) area.kind = RegionKind::heap;
    }
  }
  find_loaders_areas(origins.last_first_module);
  divide();
  return areas_.size() != 0 && (knows_threads_ || origins.has_glibcs_allocator) && !areas_.has_overflowed() &&
         !modules_.has_overflowed() && !libc_threads_.has_overflowed() && !claims_.has_overflowed() &&
         !regions_.has_overflowed();
}

void Layout::read_areas(const char* path) {
  const auto add = [this](const os::Mapping& mapping) {
    Area area{.start = mapping.start,
              .end = mapping.end,
              .is_readable = mapping.is_readable,
              .is_writable = mapping.is_writable,
              .is_executable = mapping.is_executable,
              .is_shared = mapping.is_shared,
              .is_anonymous = is_anonymous(mapping.name) && !mapping.is_shared,
              .may_hold_pointers = may_hold_pointers(mapping)};
    if (area.may_hold_pointers && !names_.has_overflowed()) {
      area.name_start = static_cast<uint32_t>(names_.size());
      for (const char c : mapping.name) names_.add(c);
      area.name_bytes = static_cast<uint16_t>(names_.size() - area.name_start);
    }
    if (mapping.name == "[stack]") first_stack_ = {area.start, area.end - area.start};
    // The lists that grow meanwhile change the file, which may then repeat itself.
    if (areas_.size() != 0) area.start = std::max(area.start, areas_.end()[-1].end);
    if (area.start < area.end) areas_.add(area);
    return false;
  };
  os::find_mapping(line_, add, path);
}

void Layout::find_modules() {
  const os::AddressRange tracer = os::module_range_at(&process);
  os::AddressRange last{};
  for (Area& area : areas_) {
    if (area.is_anonymous || area.is_shared) continue;
    // An executable whose segments lie apart is known by each of them, and one may start within a page.
    os::AddressRange module = os::module_range_at(reinterpret_cast<void*>(area.start + os::page_bytes() - 1));
    if (module.size_bytes == 0) module = os::module_range_at(reinterpret_cast<void*>(area.start));
    if (module.size_bytes == 0) continue;
    area.is_in_module = true;
    // What the loader makes read-only after relocating lies just before the writable data.
    const Area* next = &area + 1;
    if (next != areas_.end() && next->start == area.end && next->is_writable && module.contains(next->start))
      area.may_hold_pointers = area.is_readable && (area.is_writable || !area.is_executable);
    if (module.start == last.start) continue;
    last = module;
    modules_.add(module.start);
    claim(module.start & ~uintptr_t{7}, page_end(end_of(module)),
          module.start == tracer.start ? RegionKind::tracer : RegionKind::globals);
  }
}

void Layout::claim(uintptr_t start, uintptr_t end, RegionKind kind, const HaltedThread* thread) {
  constexpr uintptr_t in_word = sizeof(uintptr_t) - 1;
  if ((start & ~in_word) < (end & ~in_word)) claims_.add({start & ~in_word, end & ~in_word, kind, thread});
}

void Layout::claim_thread(const LibcThread& libc_thread, const Stop& stop) {
  const HaltedThread* thread = libc_thread.tid != 0 ? stop.find(libc_thread.tid) : nullptr;
  const os::AddressRange stack = libc_thread.stack.size_bytes != 0 ? libc_thread.stack : first_stack_;
  if (libc_thread.tid == 0) {
    // The first thread's has the environment, which outlives it.
    claim(stack.start, end_of(stack),
          stack.start == first_stack_.start ? RegionKind::stack : RegionKind::unused_stack);
    if (!libc_thread.is_cached)
      claim(libc_thread.descriptor, end_of(libc_thread.descriptor_range), RegionKind::thread_locals);
    return claim(libc_thread.table_slot, libc_thread.table_slot + sizeof(uintptr_t),
                 RegionKind::thread_locals);
  }
  claim(stack.start, end_of(stack), RegionKind::stack, thread);
  claim(libc_thread.with_locals.start, end_of(libc_thread.with_locals), RegionKind::thread_locals, thread);
  // Where registers are missing, the frames of earlier calls and the tracer's notes may have copies of them.
  if (thread == nullptr || thread->parked == nullptr) return;
  if (stack.contains(thread->parked->sp))
    claim(stack.start, thread->parked->sp, RegionKind::unused_stack, thread);
  const uintptr_t notes =
      libc_thread.descriptor + (reinterpret_cast<uintptr_t>(&this_thread) - pthread_self());
  claim(notes, notes + sizeof this_thread, RegionKind::tracer);
}

void Layout::claim_glibcs_heaps() {
  constexpr uintptr_t alignment = 64 << 20;
  const auto last_in_break = static_cast<uintptr_t>(os::call(SYS_brk, 0)) - 1;
  for (Area& area : areas_) {
    if (!area.is_anonymous || !area.is_writable) continue;
    if (std::string_view(names_.begin() + area.name_start, area.name_bytes) == "[heap]" ||
        (area.start <= last_in_break && last_in_break < area.end)) {
      area.kind = RegionKind::heap;
      continue;
    }
    // Heaps that are full join into one mapping, with each other and with nothing else.
    for (uintptr_t start = area.start; start % alignment == 0 && start < area.end; start += alignment) {
      const uintptr_t size_bytes = glibc_heap_bytes(start, alignment);
      if (size_bytes == 0) break;
      claim(start, start + size_bytes, RegionKind::heap);
    }
  }
}

void Layout::find_loaders_areas(const link_map* last_module) {
  const auto take = [this](uintptr_t address) {
    auto* area = const_cast<Area*>(area_at(address));
    if (area != nullptr && area->is_anonymous) area->kind = RegionKind::loader;
  };
  if (last_module == nullptr) return;
  for (const link_map* module = last_module; module != nullptr; module = module->l_prev)
    take(reinterpret_cast<uintptr_t>(module));
  for (const LibcThread& thread : libc_threads_) {
    if (thread.stack.size_bytes == 0) take(thread.descriptor);
  }
}

void Layout::divide() {
  std::ranges::sort(claims_, [](const Region& a, const Region& b) {
    return a.start != b.start ? a.start < b.start : a.end > b.end;
  });
  const Region* open[16];
  size_t depth = 0;
  const Region* next = claims_.begin();
  for (const Area& area : areas_) {
    for (uintptr_t at = area.start; at < area.end;) {
      for (;; ++next) {
        while (depth > 0 && open[depth - 1]->end <= at) --depth;
        if (next == claims_.end() || next->start > at) break;
        if (depth < std::size(open)) open[depth++] = next;
      }
      Region region = depth > 0 ? *open[depth - 1] : Region{.end = area.end, .kind = area.kind};
      region.start = at;
      at = region.end = std::min({region.end, area.end, next != claims_.end() ? next->start : area.end});
      region.area = &area;
      if (area.may_hold_pointers || region.kind == RegionKind::tracer) regions_.add(region);
    }
  }
}

const Area* Layout::area_at(uintptr_t address) const {
  const Area* found = std::ranges::upper_bound(areas_, address, {}, &Area::end);
  return found != areas_.end() && found->start <= address ? found : nullptr;
}

std::string_view Layout::name_of(const Region& region) const {
  if (region.thread != nullptr) return region.thread->name.view();
  if (region.kind != RegionKind::mapping) return {};
  return {names_.begin() + region.area->name_start, region.area->name_bytes};
}

bool Layout::has_thread(const Stop& stop, HaltedThread::Hold hold) const {
  if (!knows_threads_) return std::ranges::count(stop.threads(), hold, &HaltedThread::hold) != 0;
  return std::ranges::any_of(libc_threads_, [&](const LibcThread& libc_thread) {
    const HaltedThread* thread = stop.find(libc_thread.tid);
    return thread != nullptr && thread->hold == hold;
  });
}

}  // namespace memlog::snapshot
