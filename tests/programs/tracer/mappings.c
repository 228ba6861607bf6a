// Each function uses mmap in one way. Sizes are multiples of 64 KiB, which suits any page size.
// build: -pthread
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>

#include "../marker.h"

enum { UNIT = 65536, ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS };
#define USE __attribute__((noipa)) static void

USE kept(void) { CHECK(mmap64(NULL, 3 * UNIT, PROT_READ, ANONYMOUS, -1, 0) != MAP_FAILED); }

USE released(void) { CHECK(munmap(mmap(NULL, 5 * UNIT, PROT_READ, ANONYMOUS, -1, 0), 5 * UNIT) == 0); }

USE holed(void) {
  char* pages = mmap(NULL, 10 * UNIT, PROT_READ, ANONYMOUS, -1, 0);
  CHECK(munmap(pages + 2 * UNIT, 3 * UNIT) == 0 && munmap(pages + 9 * UNIT, UNIT) == 0);
}

USE grown(void) {
  void* pages = mmap(NULL, UNIT, PROT_READ, ANONYMOUS, -1, 0);
  CHECK(mremap(pages, UNIT, 20 * UNIT, MREMAP_MAYMOVE) != MAP_FAILED);
}

USE moved_over_another(void) {
  void* target = mmap(NULL, 2 * UNIT, PROT_READ, ANONYMOUS, -1, 0);
  void* pages = mmap(NULL, 2 * UNIT, PROT_READ, ANONYMOUS, -1, 0);
  CHECK(mremap(pages, 2 * UNIT, 2 * UNIT, MREMAP_MAYMOVE | MREMAP_FIXED, target) == target);
}

USE covered_by_a_file(int file) {
  void* pages = mmap(NULL, 4 * UNIT, PROT_READ, ANONYMOUS, -1, 0);
  CHECK(mmap(pages, UNIT, PROT_READ, MAP_PRIVATE | MAP_FIXED, file, 0) == pages);
}

USE of_a_file(int file) {
  void* pages = mmap(NULL, UNIT, PROT_READ, MAP_PRIVATE, file, 0);
  CHECK(mremap(pages, UNIT, 2 * UNIT, MREMAP_MAYMOVE) != MAP_FAILED);
}

USE after_failures(void) {
  char* pages = mmap(NULL, 7 * UNIT, PROT_READ, ANONYMOUS, -1, 0);
  CHECK(mmap(NULL, -1UL / 2, PROT_READ, ANONYMOUS, -1, 0) == MAP_FAILED && errno == ENOMEM);
  CHECK(munmap(pages + 1, UNIT) == -1 && errno == EINVAL);
  CHECK(mremap(pages, UNIT, 2 * UNIT, 0) == MAP_FAILED && errno == ENOMEM);
}

// The allocator maps these, the program doesn't.
static void* through_malloc(void* unused) {
  for (int i = 0; i < 20; i++) CHECK(realloc(malloc(4 << 20), 8 << 20));
  return unused;
}

int main(void) {
  int file = open("/proc/self/exe", O_RDONLY);
  kept();
  released();
  holed();
  grown();
  moved_over_another();
  covered_by_a_file(file);
  of_a_file(file);
  after_failures();
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, through_malloc, NULL) == 0);
  through_malloc(NULL);
  return pthread_join(thread, NULL);
}
