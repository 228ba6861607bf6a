// The modules that stacks pass through: what the log says of each, and noticing when one is unloaded.
#pragma once

#include <dlfcn.h>

#include "format/records.h"
#include "os/loaded_modules.h"
#include "os/text.h"

namespace memlog::unwind {

/// Describes the module at `pc`, with its path in `path`. False outside any module.
/// `changed_ns` becomes the ctime of the file at that path, or UINT64_MAX if there is none.
bool describe_module(uintptr_t pc, os::Path& path, format::Module& module, uint64_t& changed_ns);

/// Has any_module_was_unloaded() look after the module at `pc`, as describing it does.
void watch_module_at(uintptr_t pc);

/// Whether one loaded segment that has this PF_ flag holds the whole range.
bool is_in_segment(const dl_find_object& module, os::AddressRange range, uint32_t flag);

bool is_in_loader(uintptr_t address);

/// A hash of the build id of the module at `pc`, or 0 if it has none.
uint64_t build_hash_at(uintptr_t pc);

/// Whether a watched module is gone since the last call. Everything that is keyed by code
/// addresses must then be forgotten before another module takes its place.
bool any_module_was_unloaded();

}  // namespace memlog::unwind
