// Loads itself as a plugin, and disposes of the plugin's file as each argument says, in turn.
//   load=PATH  copy=PATH (load a copy)  memfd=PATH (load a copy from memory)  run  close  unlink replace=PATH
//   remove=PATH  wait (for a signal)
#define _GNU_SOURCE
#include <stdlib.h>

#ifdef PLUGIN
#ifndef HIDDEN
#define HIDDEN hidden_helper
#define BYTES 2000000
#endif

void* volatile keep;

static __attribute__((noinline)) void HIDDEN(void) { keep = malloc(BYTES); }

void plugin_run(void) {
  HIDDEN();
  keep = malloc(8000000);
}
#else
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

void plugin_run(void) __attribute__((weak));

static int copy_to(int to, const char* path) {
  const int from = open(path, O_RDONLY);
  if (sendfile(to, from, NULL, 1 << 30) <= 0) abort();
  close(from);
  return to;
}

static __attribute__((noinline)) void own_block(void) {
  static void* volatile own;
  own = malloc(own == NULL ? 1000000 : 0);
}

int main(int argc, char** argv) {
  char path[4096] = "";
  void* plugin = RTLD_DEFAULT;
  for (int i = 1; i < argc; ++i) {
    const char* value = strchr(argv[i], '=') + 1;
    const char* action = strtok(argv[i], "=");
    int memory = -1;
    if (strcmp(action, "load") == 0) {
      strcpy(path, value);
    } else if (strcmp(action, "copy") == 0) {
      if (getcwd(path, 4000) == NULL) abort();
      close(copy_to(open(strcat(path, "/unpacked.so"), O_WRONLY | O_CREAT | O_EXCL, 0700), value));
    } else if (strcmp(action, "memfd") == 0) {
      memory = copy_to(memfd_create("plugin", 0), value);
      sprintf(path, "/proc/self/fd/%d", memory);
    } else {
      if (strcmp(action, "run") == 0)
        (plugin_run ? plugin_run : (void (*)(void))dlsym(plugin, "plugin_run"))();
      if (strcmp(action, "close") == 0) dlclose(plugin);
      if (strcmp(action, "unlink") == 0 && unlink(path) != 0) abort();
      if (strcmp(action, "remove") == 0 && unlink(value) != 0) abort();
      if (strcmp(action, "replace") == 0 && rename(value, *path != '\0' ? path : "libplugin.so") != 0)
        abort();
      if (strcmp(action, "wait") == 0 && write(STDOUT_FILENO, "ready\n", 6) == 6) pause();
      continue;
    }
    if ((plugin = dlopen(path, RTLD_NOW)) == NULL) abort();
    if (memory >= 0) close(memory);
  }
  own_block();
}
#endif
