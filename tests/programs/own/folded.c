// Two functions with the same code, for a linker to fold, and one function with two names.
#include <stdlib.h>

void* volatile kept;

__attribute__((noipa)) void load_images(size_t size) { kept = malloc(size); }
__attribute__((noipa)) void load_fonts(size_t size) { kept = malloc(size); }

__attribute__((noipa)) void __open_cache(size_t size) { kept = calloc(1, size); }
void open_cache(size_t size) __attribute__((alias("__open_cache")));

int main(void) {
  load_images(3000000);
  load_fonts(1000);
  open_cache(5000);
  return 0;
}
