// What the tracer shows to the launcher, which patches the first instructions of functions to reach its
// hooks.
#pragma once

#include "format/patching.h"

namespace memlog {

namespace patching = format::patching;

/// The launcher finds it by its exported name, for which the program's own references would go through a
/// table.
[[gnu::visibility("hidden")]] extern patching::Control control asm("memlog_own_control");

}  // namespace memlog
