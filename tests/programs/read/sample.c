// A little of everything, with known totals. The logs in tests/samples/ are of this program.
#include <memlog.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void* kept[10];

__attribute__((noinline)) static void keep_blocks(void) {
  for (int i = 0; i < 10; ++i) kept[i] = malloc(1000);
}

static void* work(void* unused) {
  MEMLOG_SCOPE("worker");
  for (int i = 0; i < 100; ++i) free(malloc(24));
  for (int i = 0; i < 3; ++i) free(kept[i]);
  return unused;
}

int main(void) {
  keep_blocks();
  memlog_mark("kept");

  pthread_t worker;
  pthread_create(&worker, NULL, work, NULL);
  pthread_join(worker, NULL);

  char* pages = mmap(NULL, 65536, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memlog_pool_alloc(pages, 48, "Node");
  memlog_pool_alloc(pages + 48, 48, "Node");
  memlog_pool_free(pages);
  munmap(pages, 65536);

  if (fork() == 0) {
    MEMLOG_SCOPE("child");
    free(kept[9]);
    kept[9] = malloc(500);
    _exit(0);
  }
  wait(NULL);
  return 0;
}
