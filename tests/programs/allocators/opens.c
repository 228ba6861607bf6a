// Usage: opens (plain|deep|namespace PATH)...
// Opens each plugin in that way, runs it if it is there, and leaves it loaded.
// build: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <iconv.h>
#include <string.h>

int main(int argc, char** argv) {
  for (int i = 1; i + 1 < argc; i += 2) {
    const int flags = RTLD_LAZY | (strcmp(argv[i], "deep") == 0 ? RTLD_DEEPBIND : 0);
    void* plugin = strcmp(argv[i], "namespace") == 0 ? dlmopen(LM_ID_NEWLM, argv[i + 1], flags)
                                                     : dlopen(argv[i + 1], flags);
    if (plugin) ((void (*)(void))dlsym(plugin, "run"))();
  }
  // The C library loads a module of its own, which uses the heap.
  return iconv_close(iconv_open("UTF-16", "UTF-8"));
}
