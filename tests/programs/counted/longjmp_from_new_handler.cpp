// A new_handler leaves a failing operator new by longjmp, so no destructor of a tracer's runs.
// build:
// expect: allocs=300 frees=300 exit=0
#include <csetjmp>
#include <cstdint>
#include <new>

#include "../marker.h"

static std::jmp_buf recovery;
static volatile std::size_t huge = SIZE_MAX / 4;

int main() {
  std::set_new_handler([] {
    churn(1);
    std::longjmp(recovery, 1);
  });
  for (volatile int i = 0; i < 100; i++) {
    if (setjmp(recovery) == 0) CHECK(!operator new[](huge));
    churn(1);
    operator delete(operator new(MARKER));
  }
  return 0;
}
