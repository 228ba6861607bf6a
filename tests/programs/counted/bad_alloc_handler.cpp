// A new_handler that allocates and frees inside a failing operator new, then
// bad_alloc unwinding out of it. Tracing must go on during and after both.
// build:
// expect: allocs=1000 frees=1000 exit=0
#include <cassert>
#include <cstdint>
#include <new>

constexpr std::size_t marker = 7777;
static volatile std::size_t huge = SIZE_MAX / 4;
static int handler_calls;

static void handler() {
  operator delete[](operator new[](marker));
  if (++handler_calls % 2 == 0) std::set_new_handler(nullptr);
}

template <typename Call>
static bool throws_bad_alloc(Call call) {
  std::set_new_handler(handler);
  try {
    call();
  } catch (const std::bad_alloc&) {
    return true;
  }
  return false;
}

int main() {
  constexpr std::align_val_t align{64};
  for (int i = 0; i < 100; i++) {
    // Four failures with two handler calls each, then two ordinary blocks.
    assert(throws_bad_alloc([] { return operator new(huge); }));
    assert(throws_bad_alloc([] { return operator new[](huge); }));
    assert(throws_bad_alloc([] { return operator new(huge, align); }));
    std::set_new_handler(handler);
    assert(operator new(huge, std::nothrow) == nullptr);
    operator delete[](operator new[](marker));
    operator delete(operator new(marker));
  }
  assert(handler_calls == 800);
  return 0;
}
