// The memory near each patched module, which holds its functions' first instructions.
#pragma once

#include <link.h>

#include "hooks/entries/control.h"

namespace memlog {

/// A module is known by the address of its dynamic section. Null if nobody has tried to patch it.
const patching::Area* area_of(uintptr_t module);

/// Null if there are too many. Its start is 0 if there is no room near the module.
patching::Area* add_area(uintptr_t module);

/// Keeps its place, as a note that the module can't be patched.
void unmap_area(patching::Area& area);
void remove_area(patching::Area& area);

/// Whether `pc` is in a function with which a patched allocator maps its heap.
bool is_patched_mapper(uintptr_t pc);

}  // namespace memlog
