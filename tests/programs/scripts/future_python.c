// Looks like a CPython whose layout nobody knows.
// build: -rdynamic
#include "../marker.h"

const unsigned long Py_Version = 0x036300f0;
unsigned long _PyRuntime[1000] = {0x7970677562656478, 0x036300f0};
char PyCode_Type[400];

void* PyGILState_GetThisThreadState(void) { return _PyRuntime; }
__attribute__((noinline)) void _PyEval_EvalFrameDefault(void) { CHECK(malloc(MARKER) != NULL); }

int main(void) {
  _PyEval_EvalFrameDefault();
  return 0;
}
