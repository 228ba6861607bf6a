// Noticing an allocator that is linked into a module under names of its own, which no exported hook sees. The
// launcher patches it, or else the log says that it is missing.
#pragma once

#include <link.h>

#include <cstdint>

#include "hooks/entries/requests.h"
#include "os/module_image.h"

namespace memlog {

/// False for a module that has no memory to hand out but malloc's, whatever its functions are called. It need
/// not have been relocated.
bool can_have_own_heap(const link_map& module, uintptr_t end);

/// By its symbols alone.
void search_executable_for_allocator();

/// The same, so that it is patched before its first block. Only worth its time if there is a launcher.
void search_library_for_allocator(const os::ModuleImage& image, InUse in_use);

/// The code at `pc` has taken memory from the kernel as an allocator would. Its module is searched once, for
/// symbols and for the text that outlasts stripping.
void search_module_for_allocator(uintptr_t pc);

/// After an unloading, as another module may take the place.
void forget_searched_modules();

}  // namespace memlog
