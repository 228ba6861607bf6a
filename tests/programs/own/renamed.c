// A program whose tags have all changed since their first edition. Its report under that edition is
// tests/samples/released_baseline.json. Its argument is added to one size.
// build: -O2 -pthread -ffunction-sections -fuse-ld=gold -Wl,--icf=all
#include <pthread.h>
#include <stdlib.h>

#define WHOLE __attribute__((noipa))

void* volatile kept;
volatile int calls;

// It has the name of a wrapper that the first release didn't know.
WHOLE void* png_malloc(size_t size) {
  void* block = malloc(size);
  calls += 1;
  return block;
}
WHOLE void read_rows(size_t size) {
  kept = png_malloc(size);
  calls += 2;
}
WHOLE void read_palette(void) {
  kept = png_malloc(300000);
  calls += 3;
}

WHOLE void load_images(size_t size) { kept = malloc(size); }
WHOLE void load_fonts(size_t size) { kept = malloc(size); }

// The first release left OCaml's names mangled.
WHOLE void camlShop__add_item_42(void) { kept = calloc(1, 500000); }

// A tail call leaves only the thread's start on the stack.
WHOLE void* work(void* size) { return malloc((size_t)size); }

int main(int argc, char** argv) {
  read_rows(700000 + (argc > 1 ? atol(argv[1]) : 0));
  read_palette();
  load_images(2000000);
  load_fonts(100000);
  camlShop__add_item_42();
  pthread_t thread;
  pthread_create(&thread, NULL, work, (void*)400000);
  return pthread_join(thread, NULL);
}
