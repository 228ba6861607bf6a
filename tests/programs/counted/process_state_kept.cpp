// A tracer must leave alone dlerror, errno, signals and the lowest free descriptor, and start
// no thread and no child.
// build: -ldl
// expect: allocs=100002 frees=100002 exit=0
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <new>

#include "../marker.h"

static void use_each_hook_for_the_first_time() {
  operator delete[](operator new[](MARKER, std::nothrow));
  operator delete (operator new (MARKER, std::align_val_t{64}), std::align_val_t{64});
  free(reallocarray(memalign(64, 10), 10, 10));
  void* pages = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(mremap(pages, 4096, 8192, MREMAP_MAYMOVE), 8192);
  char* arguments[] = {program_invocation_name, nullptr};
  CHECK(execv("", arguments) == -1 && errno == ENOENT);
}

static void check_signals() {
  sigset_t mask;
  sigprocmask(SIG_BLOCK, nullptr, &mask);
  for (int number = 1; number <= SIGRTMAX; number++) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    CHECK(sigismember(&mask, number) == (number == SIGUSR1));
    CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
  }
}

int main() {
  CHECK(dlerror() == nullptr);
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR1);
  sigprocmask(SIG_SETMASK, &mask, nullptr);

  CHECK(dlopen("/no/such/library.so", RTLD_NOW) == nullptr);
  use_each_hook_for_the_first_time();
  for (int i = 0; i < 100000; i++) {
    errno = EDOM;
    churn(1);
    CHECK(errno == EDOM);
  }
  const char* error = dlerror();
  CHECK(error && std::strstr(error, "/no/such/library.so"));

  check_signals();
  CHECK(open("/", O_RDONLY) == 3);
  CHECK(__libc_single_threaded);
  CHECK(wait(nullptr) == -1 && errno == ECHILD);
  return 0;
}
