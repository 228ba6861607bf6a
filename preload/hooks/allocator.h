// Which allocator the program uses, and whether its calls reach the hooks.
#pragma once

#include "format/patching.h"
#include "recorder/process.h"

namespace memlog {

/// Set while a patched function runs, or the malloc or free of an allocator that we don't know. It may be
/// built on other hooked functions, and its hook has no time to ask what they have counted.
extern constinit thread_local bool is_inside_malloc [[gnu::tls_model("initial-exec")]];

/// Whether a call from `pc` is one that an allocator makes to serve another, which is the one to count.
bool is_inner_call(uintptr_t pc);

/// Also fills in what `next_functions` says about the allocator.
Allocator find_allocator();

/// If the obstacle is the executable's own malloc, has the launcher patch that. `answer` then holds the text.
void patch_executables_malloc(Allocator& allocator, format::patching::Answer& answer);

/// Decides how each form of operator new and delete reaches the allocator.
void find_next_operators();

}  // namespace memlog
