// Aligned operator new and delete in all forms. libstdc++ rounds the size up
// (to 7808 here), so only a tracer that wraps the operators sees 7777.
// build:
// expect: allocs=600 frees=600 exit=0
#include <cassert>
#include <cstdint>
#include <new>

constexpr std::size_t marker = 7777;
constexpr std::align_val_t align{64};

static void* checked(void* block) {
  assert(block && reinterpret_cast<std::uintptr_t>(block) % 64 == 0);
  return block;
}

int main() {
  using std::nothrow;
  for (int i = 0; i < 100; i++) {
    operator delete(checked(operator new(marker, align)), align);
    operator delete[](checked(operator new[](marker, align)), align);
    operator delete(checked(operator new(marker, align)), marker, align);
    operator delete[](checked(operator new[](marker, align)), marker, align);
    operator delete(checked(operator new(marker, align, nothrow)), align, nothrow);
    operator delete[](checked(operator new[](marker, align, nothrow)), align, nothrow);
  }
  return 0;
}
