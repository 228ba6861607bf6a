// Limits locked memory to just what it needs, locks everything, and goes on to use the tracer's features.
// build: -D_GNU_SOURCE -pthread
#include <memlog.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "../marker.h"

static long status_bytes(const char* name) {
  char text[4096] = "";
  FILE* file = fopen("/proc/self/status", "r");
  CHECK(fread(text, 1, sizeof text - 1, file) > 0 && fclose(file) == 0);
  return 1024 * atol(strstr(text, name) + strlen(name));
}

static void use_scopes(int first) {
  for (int i = first; i < first + 5000; ++i) {
    char name[64];
    snprintf(name, sizeof name, "a scope with a long name, number %d", i);
    MEMLOG_SCOPE(name);
    churn(10);
  }
}

/// With no argument it prints how much it maps. With that and a number of spare bytes, it locks.
int main(int argc, char** argv) {
  use_scopes(0);
  if (argc == 1) return printf("%ld", status_bytes("VmSize:")) < 0;
  const long own_bytes = atol(argv[1]);
  const struct rlimit limit = {own_bytes + atol(argv[2]), own_bytes + atol(argv[2])};
  CHECK(setrlimit(RLIMIT_MEMLOCK, &limit) == 0);
  if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
    return printf("refused, %ld locked", status_bytes("VmLck:")) < 0;
  CHECK(status_bytes("VmLck:") > own_bytes - (256 << 10));
  use_scopes(5000);
  const long before_bytes = status_bytes("VmLck:");
  const long size_bytes = atol(argv[2]) - (128 << 10);
  CHECK(mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  CHECK(status_bytes("VmLck:") >= before_bytes + size_bytes);
  printf("locked");
}
