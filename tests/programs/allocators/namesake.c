// Has a function by an allocator's name, ALLOCATE, that takes other arguments and is built on malloc.
#include "../marker.h"

__attribute__((noipa)) void* ALLOCATE(const char* purpose, size_t size) {
  CHECK(*purpose != '\0');
  void* block = malloc(size + 16);
  CHECK(block);
  return (char*)block + 16;
}

void run(void) { free((char*)ALLOCATE("table", MARKER - 16) - 16); }

#ifndef PLUGIN
int main(void) {
  run();
  return 0;
}
#endif
