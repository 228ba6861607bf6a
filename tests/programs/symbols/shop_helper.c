// A C function whose name looks like one of Ada's.
#include <stdlib.h>

void* volatile kept;

void helper__in_c(void) { kept = malloc(1000000); }
