// Works first in its own code and then in a library's, or the other way round. The later part sets the peak,
// and the earlier is long enough for a report to have made its guess by then.
#include <stdlib.h>
#include <string.h>

void* borrow(size_t size);

#ifdef PLUGIN
void* borrow(size_t size) { return malloc(size); }
#else
void* volatile kept;

__attribute__((noinline)) void by_itself(size_t size) { kept = malloc(size); }
__attribute__((noinline)) void by_library(size_t size) { kept = borrow(size); }

int main(int argc, char** argv) {
  const int library_last = argc > 1 && strcmp(argv[1], "library") == 0;
  for (int i = 0; i < 300000; i++) {
    (library_last ? by_itself : by_library)(100000);
    free(kept);
  }
  (library_last ? by_itself : by_library)(1000000);
  (library_last ? by_library : by_itself)(3000000);
  return 0;
}
#endif
