// Brings the C++ runtime into a C program, where a preloaded library's RTLD_NEXT can't see it.
#include <cstdint>
#include <new>

#include "../marker.h"

static volatile std::size_t huge = SIZE_MAX / 4;

extern "C" void run() {
  operator delete[](operator new[](MARKER));
  operator delete (operator new (MARKER, std::align_val_t{64}), std::align_val_t{64});
  CHECK(operator new(huge, std::nothrow) == nullptr);
  std::set_new_handler([] {
    churn(1);
    std::set_new_handler(nullptr);
  });
  try {
    CHECK(!operator new(huge));
  } catch (const std::bad_alloc&) {
    churn(1);
  }
}
