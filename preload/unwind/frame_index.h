// A sorted table of functions for a module that has .eh_frame, but was linked without .eh_frame_hdr.
#pragma once

#include <dlfcn.h>

#include "unwind/frame_description.h"

namespace memlog::unwind {

/// The FDE that may describe `pc`, or 0, and the bounds of its section. The first call for a module reads
/// its file's section headers, which the loader doesn't map.
uintptr_t find_indexed_entry(const dl_find_object& module, uintptr_t pc, Bounds& bounds);

/// After a module has been unloaded.
void forget_unloaded_indexes();

}  // namespace memlog::unwind
