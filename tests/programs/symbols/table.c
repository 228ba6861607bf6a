// One block of 3,000,000 bytes, from `grab`, which is inlined in the local `load_table`.
#include <stdlib.h>
#include <unistd.h>

void* volatile keep;

static inline __attribute__((always_inline)) void grab(size_t size_bytes) { keep = malloc(size_bytes); }

static __attribute__((noinline)) void load_table(void) { grab(3000000); }

int main(int argc, char** argv) {
  (void)argv;
  load_table();
  if (argc > 1 && write(STDOUT_FILENO, "ready\n", 6) == 6) pause();
  return 0;
}
