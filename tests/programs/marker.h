// What the traced programs share. Tests find their blocks in a report by the marker size.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/types.h>
#include <sys/wait.h>

enum { MARKER = 7777 };

// Unlike assert, it shows errno, and is meant for calls with effects.
#define CHECK(condition)                                                      \
  do {                                                                        \
    if (!(condition)) {                                                       \
      fprintf(stderr, "%s:%d: not %s: %m\n", __FILE__, __LINE__, #condition); \
      _Exit(99);                                                              \
    }                                                                         \
  } while (0)

static inline void churn(long count) {
  while (count--) free(malloc(MARKER));
}

static inline void await_success(pid_t child) {
  int status;
  CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}
