// Loads a library, uses it and unloads it, over and over, as a server does with its plugins.
#include <dlfcn.h>
#include <stdio.h>

int main(void) {
  int opened = 0;
  for (int i = 0; i < 1500; i++) {
    void* library = dlopen("libsqlite3.so.0", RTLD_NOW);
    if (library == NULL) return 1;
    int (*open)(const char*, void**) = dlsym(library, "sqlite3_open");
    int (*run)(void*, const char*, void*, void*, void*) = dlsym(library, "sqlite3_exec");
    int (*close)(void*) = dlsym(library, "sqlite3_close");
    void* database = NULL;
    opened += open(":memory:", &database) == 0 &&
              run(database, "create table t(a); insert into t values(1)", 0, 0, 0) == 0;
    close(database);
    dlclose(library);
  }
  printf("%d\n", opened);
}
