// Looks the heap functions up in the C library's own handle, as foreign function interfaces do.
// build: -ldl
// expect: allocs=3 frees=3 exit=0
#include <dlfcn.h>
#include <gnu/lib-names.h>

#include "../marker.h"

int main(void) {
  void* library = dlopen(LIBC_SO, RTLD_LAZY);
  void* (*allocate)(size_t) = dlsym(library, "malloc");
  void* (*resize)(void*, size_t) = dlsym(library, "realloc");
  void (*release)(void*) = dlsym(library, "free");
  free(allocate(MARKER));
  release(malloc(MARKER));
  release(resize(malloc(1), MARKER));
  return dlclose(library);
}
