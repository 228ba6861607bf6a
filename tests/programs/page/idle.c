/* Allocates for a while, sleeps for MILLISECONDS, and allocates again. */
#include <stdlib.h>
#include <unistd.h>

static void work(void) {
  for (int i = 0; i < 20; ++i) {
    void* block = malloc(1 << 20);
    usleep(3000);
    free(block);
  }
}

int main(int argc, char** argv) {
  work();
  usleep(1000 * (argc > 1 ? atoi(argv[1]) : 1));
  work();
  return 0;
}
