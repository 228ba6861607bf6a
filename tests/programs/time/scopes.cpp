// Leaves scopes in the way that its argument names. In every case "outer" allocates 1 block of 100 bytes,
// "outer/inner" 2 of 10, and then "after" 3 of 1.
// build: -pthread
#include <memlog.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

std::string_view way;
std::jmp_buf landing;

void allocate(int count, size_t size) {
  for (int i = 0; i < count; ++i) free(malloc(size));
}

void after() {
  MEMLOG_SCOPE("after");
  allocate(3, 1);
}

void inner() {
  MEMLOG_SCOPE("inner");
  allocate(2, 10);
  if (way == "throw") throw 1;
  if (way == "pthread_exit") pthread_exit(nullptr);
  if (way == "exit") exit(0);
  if (way == "kill") raise(SIGKILL);
  if (way == "sleep") usleep(20'000);
  if (way == "fork") {
    if (fork() == 0) return;
    wait(nullptr);
    _exit(0);
  }
}

void* outer(void* /*unused*/) {
  MEMLOG_SCOPE("outer");
  allocate(1, 100);
  inner();
  return nullptr;
}

void* enter_and_never_leave(void* /*unused*/) {
  memlog_enter("outer");
  allocate(1, 100);
  memlog_enter("inner");
  allocate(2, 10);
  return nullptr;
}

void jump_out_of_inner() {
  const memlog_token token = memlog_enter("outer");
  allocate(1, 100);
  if (setjmp(landing) == 0) {
    memlog_enter("inner");
    allocate(2, 10);
    longjmp(landing, 1);
  }
  memlog_leave(token);
}

void in_thread(void* (*body)(void*)) {
  pthread_t thread;
  pthread_create(&thread, nullptr, body, nullptr);
  pthread_join(thread, nullptr);
}

void many_distinct() {
  for (int i = 0; i < 100'000; ++i) {
    char name[32];
    snprintf(name, sizeof name, "span%d", i);
    MEMLOG_SCOPE(name);
    allocate(1, 8);
  }
}

void alternate_deeply() {
  const memlog_token first = memlog_enter("ping");
  for (int depth = 1; depth < 100'000; ++depth) {
    memlog_enter(depth % 2 == 0 ? "ping" : "pong");
    allocate(1, 8);
  }
  memlog_leave(first);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  way = argv[1];
  try {
    if (way == "longjmp") {
      jump_out_of_inner();
    } else if (way == "pthread_exit") {
      in_thread(outer);
    } else if (way == "thread_return") {
      in_thread(enter_and_never_leave);
    } else if (way == "many") {
      many_distinct();
    } else if (way == "deep") {
      alternate_deeply();
    } else {
      outer(nullptr);
    }
  } catch (int) {
  }
  memlog_mark("between");
  after();
}
