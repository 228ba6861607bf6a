// Usage: embeds SCRIPT LIBRARY. Loads that Python, runs the script on a new thread, and unloads it.
// build: -pthread
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "../marker.h"

static const char* script;

static void* run_script(void* library) {
  ((void (*)(void))dlsym(library, "Py_Initialize"))();
  int (*run)(FILE*, const char*, int, void*) = dlsym(library, "PyRun_SimpleFileExFlags");
  CHECK(run(fopen(script, "r"), script, 1, NULL) == 0);
  ((void (*)(void))dlsym(library, "Py_Finalize"))();
  return NULL;
}

int main(int count, char** arguments) {
  CHECK(count == 3);
  script = arguments[1];
  void* library = dlopen(arguments[2], RTLD_NOW | RTLD_GLOBAL);
  pthread_t thread;
  CHECK(library != NULL && pthread_create(&thread, NULL, run_script, library) == 0);
  CHECK(pthread_join(thread, NULL) == 0 && dlclose(library) == 0);
  return 0;
}
