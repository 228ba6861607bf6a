// The executable replaces the plain operator new and delete only, and puts a header before each
// block. The standard makes every other unaligned form call these two.
// build:
// expect: allocs=400 frees=400 exit=0
#include <new>

#include "../marker.h"

constexpr std::size_t header = 16;
static int news, deletes;

void* operator new(std::size_t size) {
  news++;
  return static_cast<char*>(malloc(size + header)) + header;
}

void operator delete(void* block) noexcept {
  deletes++;
  free(static_cast<char*>(block) - header);
}

int main() {
  constexpr std::size_t size = MARKER - header;
  for (int i = 0; i < 100; i++) {
    operator delete(operator new(size), size);
    operator delete[](operator new[](size));
    operator delete[](operator new[](size, std::nothrow), size);
    operator delete(operator new(size, std::nothrow), std::nothrow);
  }
  CHECK(news == 400 && deletes == 400);
  return 0;
}
