// The LD_PRELOAD that the program's descendants inherit.
#pragma once

#include <cstddef>

namespace memlog {

/// A descendant that starts in another folder could not load the tracer by a relative path.
void make_preload_absolute();

/// Room enough for copy_without_tracer.
size_t environment_copy_bytes(char* const* environment);

/// `environment`, with the tracer taken out of LD_PRELOAD.
char* const* copy_without_tracer(char* const* environment, void* room);

}  // namespace memlog
