// Memory runs out until the new-handler gives up a reserve, so each form of new returns the very address that
// was freed during the call. It allocates 8 blocks of 256 MiB.
#include <sys/resource.h>

#include <new>

#include "../marker.h"

namespace {

constexpr size_t block_bytes = 256 << 20;
char* reserve;

void release_reserve() {
  delete[] reserve;
  std::set_new_handler(nullptr);
}

void keep_reserve() {
  reserve = new char[block_bytes];
  std::set_new_handler(release_reserve);
}

}  // namespace

int main() {
  const rlimit room_for_one{block_bytes * 3 / 2, block_bytes * 3 / 2};
  CHECK(setrlimit(RLIMIT_AS, &room_for_one) == 0);
  constexpr std::align_val_t alignment{16};
  keep_reserve();
  operator delete(operator new(block_bytes));
  keep_reserve();
  operator delete(operator new(block_bytes, std::nothrow));
  keep_reserve();
  operator delete(operator new(block_bytes, alignment), alignment);
  keep_reserve();
  operator delete(operator new(block_bytes, alignment, std::nothrow), alignment);
  return 0;
}
