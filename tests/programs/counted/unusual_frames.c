// Frames of changing size, a realigned stack, a callback from libc, and a call that is its
// function's last instruction. Different callers reach malloc at one stack pointer.
// build:
// expect: allocs=3001 frees=3001 exit=0
#include <alloca.h>
#include <string.h>

#include "../marker.h"

__attribute__((noinline)) static void variable(int size) {
  memset(alloca(size), 1, size);
  churn(1);
}

__attribute__((noinline)) static void realigned(int size) {
  _Alignas(256) char fixed[256];
  char changing[size];
  memset(fixed, 1, sizeof fixed);
  memset(changing, 1, size);
  churn(1);
  variable(2048 - size);
}

static int compare(const void* key, const void* unused) {
  (void)unused;
  realigned(*(const int*)key);
  return 0;
}

__attribute__((noinline, noreturn)) static void finish(void) {
  churn(1);
  exit(0);
}

int main(void) {
  for (int i = 0; i < 1000; i++) {
    int sizes[] = {1 + i * 37 % 2000, 1};
    qsort(sizes, 2, sizeof *sizes, compare);
    variable(sizes[0]);
  }
  finish();
}
