// Callers whose frames have a new size each time, by alloca and by variable-length arrays.
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned seed = 1;

__attribute__((noinline)) static size_t copy_name(size_t size) {
  char name[size + 1];
  memset(name, 'x', size);
  name[size] = '\0';
  char* volatile copy = strdup(name);
  size = strlen(copy);
  free(copy);
  return size;
}

__attribute__((noinline)) static size_t handle(int levels) {
  char* volatile scratch = alloca(1 + rand_r(&seed) % 2000);
  scratch[0] = 0;
  return (levels > 0 ? handle(levels - 1) : copy_name(rand_r(&seed) % 300)) + scratch[0];
}

int main(void) {
  size_t total = 0;
  for (int i = 0; i < 4000000; i++) total += handle(3);
  printf("%zu\n", total);
}
