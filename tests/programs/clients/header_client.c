// A user's program that tags its memory through the installed header.
#include <memlog.h>
#include <stdlib.h>

int main(void) {
  MEMLOG_SCOPE("installed_scope");
  void* volatile block = malloc(7777);
  free(block);
  return 0;
}
