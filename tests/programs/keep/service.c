// A service in small: service THREADS ROUNDS [WORD...]. With 0 rounds it runs until a file `stop` appears.
//
// Each round of each thread allocates one block in `handle_request`, and counts it in the file `count`.
// Words: `rich` adds pools, mappings, scopes, marks and short threads; `children` adds forks and execs;
// `snapshots` takes three; `slow` sleeps now and then; `late` allocates from a new place at the end.
// build: -pthread
#include <fcntl.h>
#include <memlog.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define TAG __attribute__((noinline))

enum { slots = 256, burst_blocks = 300 };

static long rounds;
static int is_rich, has_children, takes_snapshots, is_slow;
static atomic_long* count;
static void* _Atomic sessions[slots];
static void* _Atomic history;
static void* volatile sink;

TAG static void handle_request(unsigned random) {
  void* request = malloc(16 + random % 2000);
  ++*count;
  free(request);
}

TAG static void open_session(unsigned random) {
  free(atomic_exchange(&sessions[random % slots], malloc(100 + random % 900)));
}

TAG static void remember(void) {
  void** entry = malloc(200);
  *entry = atomic_exchange(&history, entry);
}

TAG static void lose(void) {
  sink = calloc(1, 72);
  sink = NULL;
}

TAG static char* append(char* text, long round) {
  char* longer = realloc(text, (size_t)(64 + round % 64 * 512));
  *longer = 0;
  return longer;
}

TAG static void burst(void) {
  void* blocks[burst_blocks];
  for (int i = 0; i < burst_blocks; ++i) blocks[i] = malloc(20000);
  for (int i = 0; i < burst_blocks; ++i) free(blocks[i]);
}

TAG static void* run_errand(void* unused) {
  free(malloc(333));
  remember();
  return unused;
}

TAG static void use_the_rest(long round, char** mapping, char* pool) {
  MEMLOG_SCOPE("upkeep");
  const long turn = round / 1000;
  if (turn >= 8) memlog_pool_free(pool + turn % 8);
  memlog_pool_alloc(pool + turn % 8, (size_t)(40 + turn), "objects");
  if (*mapping != NULL) munmap(*mapping, turn % 4 == 0 ? 4096 : 8192);
  *mapping = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  pthread_t errand;
  pthread_create(&errand, NULL, run_errand, NULL);
  pthread_join(errand, NULL);
}

TAG static void start_child(long round) {
  if (fork() == 0) {
    for (int i = 0; i < 20; ++i) run_errand(NULL);
    if (round % 2000 == 0) execlp("true", "true", NULL);
    _exit(0);
  }
  wait(NULL);
}

TAG static void say_goodbye(void) { free(malloc(11)); }

static void direct(long round) {
  if (round == rounds / 5) burst();
  if (is_rich && round == rounds / 4) memlog_mark("early");
  if (is_rich && round == rounds - rounds / 50) memlog_mark("late");
  if (has_children && round % 1000 == 0) start_child(round);
  if (takes_snapshots && round % (rounds / 3) == rounds / 6) memlog_snapshot("periodic");
}

static void* serve(void* number) {
  unsigned seed = (unsigned)(size_t)number;
  char* text = NULL;
  char* mapping = NULL;
  char pool[8];
  for (long round = 0; rounds == 0 ? round % 1000 != 0 || access("stop", F_OK) != 0 : round < rounds;
       ++round) {
    handle_request((unsigned)rand_r(&seed));
    if (round % 4 == 0) open_session((unsigned)rand_r(&seed));
    if (round % 16 == 0) text = append(text, round / 16);
    if (round % 200 == 0 && round < 2000000) remember();
    if (round % 10000 == 0 && round < 2000000) lose();
    if (is_rich && round % 1000 == 0) use_the_rest(round, &mapping, pool);
    if (is_slow && round % 1000 == 0) usleep(1500);
    if (number == NULL) direct(round);
  }
  free(text);
  return NULL;
}

int main(int argc, char** argv) {
  const size_t thread_count = (size_t)atoi(argv[1]);
  rounds = atol(argv[2]);
  for (int i = 3; i < argc; ++i) {
    is_rich |= strcmp(argv[i], "rich") == 0;
    has_children |= strcmp(argv[i], "children") == 0;
    takes_snapshots |= strcmp(argv[i], "snapshots") == 0;
    is_slow |= strcmp(argv[i], "slow") == 0;
  }
  const int file = open("count", O_RDWR | O_CREAT | O_TRUNC, 0600);
  if (ftruncate(file, sizeof *count) != 0) return 1;
  count = mmap(NULL, sizeof *count, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);

  pthread_t threads[64];
  for (size_t i = 1; i < thread_count; ++i) pthread_create(&threads[i], NULL, serve, (void*)i);
  serve(NULL);
  for (size_t i = 1; i < thread_count; ++i) pthread_join(threads[i], NULL);
  if (strcmp(argv[argc - 1], "late") == 0) say_goodbye();
  return 0;
}
