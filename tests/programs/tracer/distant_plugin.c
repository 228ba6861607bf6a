// Runs one plugin, always more than 20 frames from an allocation, and then another in its place, close to
// one. Built with different FRAME_BYTES, the two have the same return address and frames of different sizes.
//
// usage: distant_plugin FIRST SECOND
// build: -fomit-frame-pointer
#include <dlfcn.h>
#include <stdlib.h>

#ifdef PLUGIN

void call_back(void (*function)(unsigned), unsigned argument) {
  volatile char frame[FRAME_BYTES];
  frame[0] = 0;
  function(argument);
  frame[0] = frame[0];
}

#else

static void* volatile block;

__attribute__((noinline)) static void branch(unsigned left) {
  if (left == 0) {
    block = malloc(77);
    free(block);
  } else {
    branch(left - 1);
    if (left <= 13) branch(left - 1);
  }
  block = NULL;
}

static void* run_plugin(const char* path, unsigned depth) {
  void* plugin = dlopen(path, RTLD_NOW);
  if (plugin == NULL) exit(2);
  void* call_back = dlsym(plugin, "call_back");
  ((void (*)(void (*)(unsigned), unsigned))call_back)(branch, depth);
  dlclose(plugin);
  return call_back;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const void* first = run_plugin(argv[1], 22);
  return run_plugin(argv[2], 0) == first ? 0 : 3;
}

#endif
