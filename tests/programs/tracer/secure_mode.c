// Prints 1 if the kernel started it in secure mode, as it does a setuid program.
#include <sys/auxv.h>

#include "../marker.h"

int main(void) {
  churn(10);
  printf("%lu", getauxval(AT_SECURE));
  return 0;
}
