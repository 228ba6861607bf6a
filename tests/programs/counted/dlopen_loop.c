// Loads and unloads a plugin that allocates in its constructor and destructor
// and has its own TLS. One block per load outlives the code that made it.
// build: -ldl
// plugin: yes
// expect: allocs=1500 frees=1500 exit=0
#include <dlfcn.h>
#include <stdlib.h>

enum { MARKER = 7777 };

#ifdef PLUGIN
static __thread void* state;

__attribute__((constructor)) static void load(void) { state = malloc(MARKER); }

__attribute__((destructor)) static void unload(void) {
  free(state);
  free(malloc(MARKER));
}

void* make_block(void) { return malloc(MARKER); }
#else
int main(int argc, char** argv) {
  for (int i = 0; i < 500; i++) {
    void* plugin = argc > 1 ? dlopen(argv[1], i % 2 ? RTLD_NOW : RTLD_LAZY) : NULL;
    if (!plugin) return 1;
    void* (*make_block)(void) = dlsym(plugin, "make_block");
    void* block = make_block();
    dlclose(plugin);
    free(block);
  }
  return 0;
}
#endif
