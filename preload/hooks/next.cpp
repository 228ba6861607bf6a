#include "hooks/next.h"

#include "arch/libc_versions.h"

namespace memlog {

constinit Next next_functions = {
    .malloc = [](size_t size_bytes) { return next().malloc(size_bytes); },
    .free = [](void* block) { next().free(block); },
};

void find_next_functions(const link_map* from) {
  const auto find_next = [=]<class Function>(Function& function, std::string_view name,
                                             std::string_view version = {}) {
    function = reinterpret_cast<Function>(os::find_definition(name, from, version).address);
  };
  Next& found = next_functions;
  find_next(found.malloc, "malloc");
  find_next(found.free, "free");
#define MEMLOG_FIND(result, name, ...) find_next(found.name, #name);
  MEMLOG_NEXT_FUNCTIONS(MEMLOG_FIND)
#undef MEMLOG_FIND
#ifdef MEMLOG_OLD_SPAWN_VERSION
  find_next(found.old_posix_spawn, "posix_spawn", MEMLOG_OLD_SPAWN_VERSION);
  find_next(found.old_posix_spawnp, "posix_spawnp", MEMLOG_OLD_SPAWN_VERSION);
#endif
  found.loader_code = os::module_range_at(reinterpret_cast<void*>(_r_debug.r_brk));
}

}  // namespace memlog
