// A C program that loads each plugin named, calls its run(), prints run's address, and unloads it.
// build: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>

#include "../marker.h"

#ifndef OPEN
#define OPEN(path) dlopen(path, RTLD_NOW)
#endif

int main(int argc, char** argv) {
  for (int i = 1; i < argc; i++) {
    void* plugin = OPEN(argv[i]);
    CHECK(plugin != NULL);
    void (*run)(void) = dlsym(plugin, "run");
    run();
    printf("%p\n", (void*)run);
    dlclose(plugin);
  }
  return 0;
}
