// Clears small new blocks. The pointers that their memory held before would make leaks look reachable.
#pragma once

namespace memlog {

/// Puts functions that clear in the place of the allocator's, so that until then it costs nothing.
void clear_new_blocks();

}  // namespace memlog
