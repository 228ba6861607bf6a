#include "os/memory_locks.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "os/loaded_modules.h"
#include "os/mappings.h"
#include "os/memory.h"
#include "os/own_mappings.h"

namespace memlog::os {
namespace {

template <class Visit>
void for_each_own_range(Visit visit) {
  const auto visit_pages = [&](uintptr_t start, size_t size_bytes) {
    if (size_bytes != 0) visit(start, (start + size_bytes + page_bytes() - 1) & ~(page_bytes() - 1));
  };
  const AddressRange image = module_range_at(reinterpret_cast<void*>(&unlock_own_memory));
  visit_pages(image.start, image.size_bytes);
  for (const OwnMapping& mapping : OwnMapping::all())
    visit_pages(reinterpret_cast<uintptr_t>(mapping.start()), mapping.size_bytes());
}

/// The kernel may have merged a mapping of the tracer's with the program's neighbouring one.
template <class Visit>
void for_each_programs_range(Visit visit) {
  Path buffer;
  find_mapping(buffer, [&](const Mapping& mapping) {
    for (uintptr_t at = mapping.start; at < mapping.end && mapping.name != "[vsyscall]";) {
      Mapping next_own{mapping.end, mapping.end, {}};
      for_each_own_range([&](uintptr_t start, uintptr_t end) {
        if (end > at && start < next_own.start) next_own = {start, end, {}};
      });
      if (next_own.start > at) visit(at, next_own.start - at);
      at = next_own.end;
    }
    return false;
  });
}

}  // namespace

void unlock_own_memory() {
  for_each_own_range([](uintptr_t start, uintptr_t end) { call(SYS_munlock, start, end - start); });
}

bool lock_programs_memory(int flags) {
  const SignalsBlocked blocked;
  uint64_t total_bytes = 0;
  for_each_programs_range([&](uintptr_t /*start*/, size_t size_bytes) { total_bytes += size_bytes; });
  rlimit limit{};
  call(SYS_prlimit64, 0, RLIMIT_MEMLOCK, nullptr, &limit);
  if (total_bytes == 0 || total_bytes > limit.rlim_cur) return false;
  // Without MCL_FUTURE, the call also ends an earlier one's.
  if (((flags & MCL_FUTURE) != 0 ? call(SYS_mlockall, flags & ~MCL_CURRENT) : call(SYS_munlockall)) != 0)
    return false;
  // Like mlockall, this passes over pages that can't be made resident.
  for_each_programs_range([&](uintptr_t start, size_t size_bytes) {
    call(SYS_mlock2, start, size_bytes, (flags & MCL_ONFAULT) != 0 ? MLOCK_ONFAULT : 0);
  });
  return true;
}

}  // namespace memlog::os
