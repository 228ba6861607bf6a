// Built with several NAMEs and FRAME sizes, it has the same code addresses but other unwind rules.
#include <string.h>

#include "../marker.h"

#ifndef FRAME
#define FRAME 64
#endif

__attribute__((noinline)) void NAME(void) {
  char frame[FRAME];
  memset(frame, 0x55, sizeof frame);
  for (int i = 0; i < 100; i++) free(malloc(MARKER));
}

void run(void) { NAME(); }
