// A plugin that uses the heap, unless it is IDLE.
#include "../marker.h"

void run(void) {
#ifndef IDLE
  churn(10);
#endif
}
