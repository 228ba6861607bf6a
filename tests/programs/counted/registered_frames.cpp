// Registers unwind information as a JIT does. libgcc then allocates inside the next throw,
// while it holds its own lock.
// build:
// expect: allocs=100 frees=100 exit=0
#include <dlfcn.h>

#include <cstdint>

#include "../marker.h"

extern "C" void __register_frame(void* frames);
extern "C" void __deregister_frame(void* frames);

static void* own_frames() {
  dl_find_object found;
  CHECK(_dl_find_object(reinterpret_cast<void*>(own_frames), &found) == 0);
  // After four bytes of encodings, .eh_frame_hdr holds the distance to .eh_frame.
  auto* distance = static_cast<std::int32_t*>(found.dlfo_eh_frame) + 1;
  return reinterpret_cast<char*>(distance) + *distance;
}

int main() {
  for (int i = 0; i < 100; i++) {
    __register_frame(own_frames());
    try {
      throw malloc(MARKER);
    } catch (void* block) {
      free(block);
    }
    __deregister_frame(own_frames());
  }
  return 0;
}
