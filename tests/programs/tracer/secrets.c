// Keeps the value of SECRET in heap blocks, mappings and stack frames.
#include <string.h>
#include <sys/mman.h>

#include "../marker.h"

int main(void) {
  char on_stack[256];
  for (int i = 0; i < 1000; i++) {
    strcpy(on_stack, getenv("SECRET"));
    free(realloc(strdup(on_stack), MARKER));
  }
  strcpy(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), on_stack);
  return strdup(on_stack) == NULL;
}
