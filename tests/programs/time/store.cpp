// A little of everything that an export can hold: scopes, automatic tags, a thread, a child, a mark, a
// mapping, a pool, a spike and a leak. build: -pthread
#include <memlog.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

void* blocks[100];

__attribute__((noipa)) void leak_settings() { blocks[99] = malloc(4321); }

__attribute__((noipa)) void make_row(int index) {
  MEMLOG_SCOPE("row");
  blocks[index] = malloc(1000 + index);
  memlog_pool_alloc(blocks[index], 16, "Cell");
}

__attribute__((noipa)) void load() {
  MEMLOG_SCOPE("load");
  for (int index = 0; index < 50; ++index) make_row(index);
  usleep(25'000);
  free(malloc(500'000));
}

__attribute__((noipa)) void* query(void* unused) {
  pthread_setname_np(pthread_self(), "querier");
  MEMLOG_SCOPE("a \"query\"; #1, take 2");
  void* result = malloc(70'000);
  for (const clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
    for (volatile int i = 0; i < 100'000; i = i + 1) {
    }
  }
  free(result);
  return unused;
}

int main() {
  leak_settings();
  load();
  memlog_mark("loaded");
  munmap(mmap(nullptr, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1 << 20);
  pthread_t thread;
  pthread_create(&thread, nullptr, query, nullptr);
  pthread_join(thread, nullptr);
  if (fork() == 0) {
    MEMLOG_SCOPE("save");
    free(malloc(2222));
    exit(0);
  }
  wait(nullptr);
  for (int index = 0; index < 40; ++index) {
    memlog_pool_free(blocks[index]);
    free(blocks[index]);
  }
}
