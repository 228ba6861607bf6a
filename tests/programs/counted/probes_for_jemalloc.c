// Uses jemalloc's own functions if it finds them, by weak reference or by dlsym. There is no jemalloc.
// build: -ldl
// expect: allocs=200 frees=200 exit=0
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#include "../marker.h"

enum { ALIGN_256 = 8, ZERO = 0x40 };

__attribute__((weak)) void* mallocx(size_t size, int flags);
__attribute__((weak)) void* rallocx(void* block, size_t size, int flags);
__attribute__((weak)) size_t xallocx(void* block, size_t size, size_t extra, int flags);
__attribute__((weak)) void sdallocx(void* block, size_t size, int flags);

static void by_weak_reference(void) {
  char* block = mallocx ? mallocx(100, ALIGN_256) : aligned_alloc(256, 100);
  CHECK(block && (uintptr_t)block % 256 == 0);
  strcpy(block, "kept");
  CHECK(!xallocx || xallocx(block, 1 << 20, 0, 0) < 1 << 20);
  block = rallocx ? rallocx(block, MARKER, 0) : realloc(block, MARKER);
  CHECK(block && strcmp(block, "kept") == 0);
  memset(block, 1, MARKER);
  sdallocx ? sdallocx(block, MARKER, 0) : free(block);
}

static void by_dlsym(void) {
  void* (*allocate)(size_t, int) = dlsym(RTLD_DEFAULT, "mallocx");
  void (*release)(void*, int) = dlsym(RTLD_DEFAULT, "dallocx");
  char* block = allocate ? allocate(MARKER, ZERO) : calloc(1, MARKER);
  for (int i = 0; i < MARKER; i++) CHECK(block[i] == 0);
  release ? release(block, 0) : free(block);
}

int main(void) {
  for (int i = 0; i < 100; i++) {
    by_weak_reference();
    by_dlsym();
  }
  return 0;
}
