// Which descriptors and System V segments stand for memory, rather than for a file on a disk.
#pragma once

#include <cstddef>
#include <cstdint>

namespace memlog::os {

struct Source {
  bool is_memory = false;
  /// Tells apart the shared objects that exist at one time. 0 if each mapping gets memory of its own.
  uint64_t object = 0;
};

/// Memory is /dev/zero, a memfd, a file of shm_open's, or a file on a tmpfs that has lost its name.
Source source_of_descriptor(int descriptor);

Source source_of_segment(int id);
/// 0 if the kernel won't say.
size_t segment_bytes(int id);

}  // namespace memlog::os
