// Prints which optional functions it finds, by weak reference and by dlsym.
// build: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#define NAMES(X) \
  X(free_sized)  \
  X(free_aligned_sized) X(mallocx) X(nallocx) X(sdallocx) X(mi_malloc) X(tc_malloc) X(pidfd_spawn)

#define DECLARE(name) extern void name(void) __attribute__((weak));
NAMES(DECLARE)

int main(void) {
#define PROBE(name)                                                            \
  printf("%s %d %d", #name, name != NULL, dlsym(RTLD_DEFAULT, #name) != NULL); \
  printf(" %d\n", dlerror() != NULL);
  NAMES(PROBE)
  return 0;
}
