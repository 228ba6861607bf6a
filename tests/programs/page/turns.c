// As many allocations as its argument says, and the same peak whatever that is.
#include <stdlib.h>

int main(int count, char** arguments) {
  (void)count;
  for (int left = atoi(arguments[1]); left > 0; --left) free(malloc(100));
  return 0;
}
