// Holds one block from a function with a known name, and exits with its argument.
#include <stdio.h>
#include <stdlib.h>

__attribute__((noinline)) void* hold_block(void) { return malloc(7777); }

int main(int argc, char** argv) {
  free(hold_block());
  puts("held");
  return argc > 1 ? atoi(argv[1]) : 0;
}
