// Runs a script in an embedded Python: `embeds SCRIPT` if it is linked to one, else `embeds SCRIPT
// LIBRARY...`, which loads each in turn, runs the script on a new thread, and unloads it. build: -pthread
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "../marker.h"

#ifdef LINKED
// Referring to it makes a copy in an executable that isn't position-independent.
extern char PyCode_Type[];
void* volatile code_type;
#endif

static const char* script;

static void* run_script(void* library) {
  ((void (*)(void))dlsym(library, "Py_Initialize"))();
  int (*run)(FILE*, const char*, int, void*) = dlsym(library, "PyRun_SimpleFileExFlags");
  CHECK(run(fopen(script, "r"), script, 1, NULL) == 0);
  ((void (*)(void))dlsym(library, "Py_Finalize"))();
  return NULL;
}

int main(int count, char** arguments) {
  script = arguments[1];
#ifdef LINKED
  code_type = PyCode_Type;
  run_script(RTLD_DEFAULT);
#endif
  for (int i = 2; i < count; i++) {
    void* library = dlopen(arguments[i], RTLD_NOW | RTLD_GLOBAL);
    pthread_t thread;
    CHECK(library != NULL && pthread_create(&thread, NULL, run_script, library) == 0);
    CHECK(pthread_join(thread, NULL) == 0 && dlclose(library) == 0);
  }
  return 0;
}
