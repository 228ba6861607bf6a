// The LD_PRELOAD that the program's descendants inherit.
#pragma once

namespace memlog {

/// A descendant that starts in another folder could not load the tracer by a relative path.
void make_preload_absolute();

}  // namespace memlog
