// Makes the C and C++ runtimes allocate what they never free, and leaks three blocks of its own.
#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <new>

void* volatile lost;

__attribute__((constructor)) static void leak_at_start() { lost = operator new(111); }

static void* leak_in_thread(void*) {
  lost = strdup("twelve bytes");
  return nullptr;
}

int main() {
  setlocale(LC_ALL, "C.UTF-8");
  const time_t now = time(nullptr);
  printf("%d %d %s\n", localtime(&now)->tm_year, getpwuid(getuid()) != nullptr, strerror(12345));
  for (int i = 0; i < 100; ++i) atexit([] {});
  if (dlopen("libm.so.6", RTLD_NOW) == nullptr || dlopen("libabsent.so", RTLD_NOW) != nullptr) return 1;
  puts(dlerror());

  pthread_t thread;
  pthread_create(&thread, nullptr, leak_in_thread, nullptr);
  pthread_join(thread, nullptr);
  lost = fopen("/dev/null", "r");
}
