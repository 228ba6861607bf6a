// Makes 700 marker blocks in each of two threads and a child, by functions that call each other in an
// allocator. build: -pthread
#include <unistd.h>

#include <cstring>
#include <new>
#include <thread>

#include "../marker.h"

extern "C" void* mallocx(size_t size, int flags);
extern "C" void sdallocx(void* block, size_t size, int flags);

[[gnu::noinline]] void use_each() {
  for (int i = 0; i < 100; ++i) {
    free(malloc(MARKER));
    free(calloc(1, MARKER));
    free(realloc(nullptr, MARKER));
    void* block = nullptr;
    CHECK(posix_memalign(&block, 64, MARKER) == 0);
    free(block);
    operator delete(operator new(MARKER));
    operator delete[](operator new[](MARKER, std::nothrow));
    sdallocx(mallocx(MARKER, 0), MARKER, 0);
  }
}

int main(int argc, char** /*argv*/) {
  try {
    if (argc > 1) operator delete(operator new (size_t{1} << 62));
  } catch (const std::bad_alloc&) {
    puts("caught");
  }
  use_each();
  std::thread(use_each).join();
  const pid_t child = fork();
  if (child == 0) {
    use_each();
  } else {
    await_success(child);
  }
}
