// Usage: scopes COUNT WORK. Enters a scope COUNT times. If WORK is 1, each builds and frees a short string,
// which is about the least that a program would put in a scope of its own.
#include <memlog.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) static size_t handle(long request, int works) {
  MEMLOG_SCOPE("request");
  if (!works) return 1;
  char text[64];
  snprintf(text, sizeof text, "/users/%ld/orders/%ld", request, request % 97);
  char* volatile copy = strdup(text);
  size_t length = strlen(copy);
  free(copy);
  return length;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  long count = atol(argv[1]);
  int works = atoi(argv[2]);
  size_t total = 0;
  for (long i = 0; i < count; i++) total += handle(i, works);
  printf("%zu\n", total);
  return 0;
}
