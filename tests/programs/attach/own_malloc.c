// Has a malloc so small that the compiler keeps values in the registers that it leaves alone.
// build: -O2
#include <stddef.h>
#include <string.h>

static _Alignas(16) char arena[4 << 20];
static size_t used_bytes;
static void* volatile last_freed;

__attribute__((noinline)) void* malloc(size_t size) {
  used_bytes += (size + 15) / 16 * 16;
  return arena + used_bytes - (size + 15) / 16 * 16;
}

__attribute__((noinline)) void free(void* block) { last_freed = block; }

void* calloc(size_t count, size_t size) { return malloc(count * size); }

void* realloc(void* block, size_t size) { return block ? memmove(malloc(size), block, size) : malloc(size); }

volatile size_t marker = 7777;

int main(int argc, char** argv) {
  double sum = 0;
  long squares = 0;
  for (long i = 0; i < 100L * argc; ++i) {
    free(malloc(marker));
    sum += 0.5 * (double)i;
    squares += i * i;
  }
  return argv != NULL && sum == 2475 && squares == 328350 ? 0 : 1;
}
