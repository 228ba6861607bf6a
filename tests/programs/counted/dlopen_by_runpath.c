// dlopen searches its caller's RUNPATH, so this fails if a wrapper makes itself the caller.
// build: -ldl -Wl,--enable-new-dtags,-rpath,$ORIGIN
// expect: allocs=1 frees=1 exit=0
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "../marker.h"

static void* open_and_check(const char* name) {
  void* library = dlopen(name, RTLD_NOW);
  CHECK(library != NULL);
  return library;
}

int main(int argc, char** argv) {
  struct link_map* math;
  char alias[4096];
  void* library = open_and_check("libm.so.6");
  CHECK(argc == 1 && dlinfo(library, RTLD_DI_LINKMAP, &math) == 0);
  snprintf(alias, sizeof alias, "%s.so", argv[0]);
  unlink(alias);
  CHECK(symlink(math->l_name, alias) == 0);
  dlclose(library);
  dlclose(open_and_check(strrchr(alias, '/') + 1));
  churn(1);
  return 0;
}
