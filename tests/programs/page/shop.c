/* Has a little of everything that the page shows. Its argument is how many orders it keeps per round. */
#include <memlog.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { rounds = 40, catalog_pages = 20 };

static void* volatile kept;

static void rest(long ms) {
  const struct timespec length = {0, ms * 1000000};
  nanosleep(&length, NULL);
}

static void compute(void) {
  const clock_t until = clock() + CLOCKS_PER_SEC / 10;
  while (clock() < until) {
    for (volatile int i = 0; i < 100000; ++i) {
    }
  }
}

static void load_catalog(void** pages) {
  MEMLOG_SCOPE("catalog");
  for (int i = 0; i < catalog_pages; ++i) {
    pages[i] = malloc(50000);
    rest(3);
  }
}

static void render_receipt(void) {
  MEMLOG_SCOPE("receipt");
  kept = malloc(3000);
  free(kept);
}

static void take_orders(int count) {
  MEMLOG_SCOPE("orders");
  for (int i = 0; i < count; ++i) {
    kept = malloc(1000); /* the line of the orders' stack */
    render_receipt();
  }
}

static void use_odd_names(void) {
  const char* names[] = {"</script><b>", "<!--<script>", "<img src=x onerror=alert(1)>", "bad\xff\nbyte"};
  for (size_t i = 0; i < sizeof names / sizeof *names; ++i) {
    const memlog_token scope = memlog_enter(names[i]);
    kept = malloc(90000 - i);
    memlog_mark(names[i]);
    memlog_leave(scope);
    rest(10);
  }
}

static void use_a_pool(void) {
  char* arena = mmap(NULL, 1 << 23, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(arena, 1, 1 << 23);
  madvise(arena, 1 << 23, MADV_DONTFORK);  // Or RSS would count it twice while the child runs.
  for (size_t i = 0; i < 100; ++i) memlog_pool_alloc(arena + 64 * i, 48, "Item");
}

static void run_a_child(void) {
  if (fork() == 0) {
    MEMLOG_SCOPE("child");
    kept = malloc(7777);
    exit(0);
  }
  wait(NULL);
}

int main(int argc, char** argv) {
  void* pages[catalog_pages];
  load_catalog(pages);
  use_odd_names();
  use_a_pool();
  run_a_child();
  memlog_mark("open");
  for (int round = 0; round < rounds; ++round) {
    take_orders(argc > 1 ? atoi(argv[1]) : 10);
    rest(5);
  }
  memlog_pause();
  rest(60);
  memlog_resume();
  compute();
  for (int i = 0; i < catalog_pages; ++i) free(pages[i]);
  return 0;
}
