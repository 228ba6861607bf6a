// Which allocator the program uses, and whether its calls reach the hooks.
#pragma once

#include "recorder/process.h"

namespace memlog {

/// Set while the malloc or free of an allocator that we don't know runs. It may be built on other hooked
/// functions, and those two hooks have no time to ask what they have counted.
extern constinit thread_local bool is_inside_malloc [[gnu::tls_model("initial-exec")]];

/// Whether a call from `pc` is one that an allocator makes to serve another, which is the one to count.
bool is_inner_call(uintptr_t pc);

/// Also fills in what `next_functions` says about the allocator.
Allocator find_allocator();

/// Decides how each form of operator new and delete reaches the allocator.
void find_next_operators();

}  // namespace memlog
