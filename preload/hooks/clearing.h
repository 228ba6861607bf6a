// Clears small new blocks. The pointers that their memory held before would make leaks look reachable.
#pragma once

#include <cstddef>

namespace memlog {

/// Puts functions that clear in the place of the allocator's, so that until then it costs nothing.
void clear_new_blocks();

/// The same for one block from a patched allocator, of which only the size that was asked for is known.
void clear_new_block(void* block, size_t size_bytes);

}  // namespace memlog
