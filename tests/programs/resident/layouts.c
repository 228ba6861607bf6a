// Lays memory out in a known way, takes a snapshot, and prints the kernel's count of its resident bytes.
// The first argument names the layout. The second is a remedy to apply: `trim` or `pool`.
// build: -pthread -D_GNU_SOURCE -ldl
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <memlog.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define NAMED __attribute__((noinline))
#define SPIKE_BYTES (24 * MIB)

static const char* remedy = "";
static void* volatile sink;
static char table[5 * MIB];

static void finish(void) {
  char text[4096] = "";
  if (read(open("/proc/self/smaps_rollup", O_RDONLY), text, sizeof text - 1) < 0) exit(1);
  memlog_snapshot("laid out");
  printf("%ld\n", atol(strstr(text, "\nRss:") + 5) * 1024);
  fflush(stdout);
  _exit(0);
}

static NAMED void partly_written(void) { memset(sink = malloc(64 * MIB), 1, 8 * MIB); }

static NAMED void only_read(void) {
  volatile char* zeros = sink = calloc(32, MIB);
  for (size_t i = 0; i < 32 * MIB; i += 4096) (void)zeros[i];
}

static NAMED void map_sparsely(void) {
  const size_t size = 32768 * MIB;
  char* pages = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  madvise(pages, size, MADV_NOHUGEPAGE);
  memset(pages, 1, 2 * MIB);
  memset(pages + size - 2 * MIB, 1, 2 * MIB);
  sink = mmap(0, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(mmap(0, 2 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), 1, 2 * MIB);
}

static NAMED void* go_deep(void* unused) {
  char frame[3 * MIB];
  memset(sink = frame, 1, sizeof frame);
  return unused;
}

static void every_kind(void) {
  partly_written();
  only_read();
  map_sparsely();
  go_deep(0);
  memset(sink = table, 1, sizeof table);
}

static NAMED void* scratch(size_t size) { return memset(malloc(size), 1, size); }

static NAMED void keep(size_t size) {
  static char* pool;
  if (strcmp(remedy, "pool") != 0) {
    memset(sink = malloc(size), 1, size);
    return;
  }
  if (pool == 0) pool = malloc(MIB);
  memset(pool, 1, size);
  pool += size;
}

/// Allocates blocks of `size` and then frees them. After each `every` of them, one of `kept_size` stays.
static void spike(size_t size, size_t every, size_t kept_size) {
  void** first = 0;
  void** last = 0;
  for (size_t i = 1; i <= SPIKE_BYTES / size; ++i) {
    void** block = scratch(size);
    *block = 0;
    *(last != 0 ? last : (void**)&first) = block;
    last = block;
    if (every != 0 && i % every == 0) keep(kept_size);
  }
  while (first != 0) {
    void** next = *first;
    free(first);
    first = next;
  }
}

static pthread_barrier_t turn_over;

static void* take_turn(void* unused) {
  spike(1000, 2000, 1000);
  pthread_barrier_wait(&turn_over);
  // An arena passes to the next thread when its own has ended.
  for (;;) pause();
  return unused;
}

static void* spike_in_small_blocks(void* unused) {
  spike(64, 0, 0);
  return unused;
}

static void trim(void) {
  int (*control)(const char*, void*, size_t*, void*, size_t) = dlsym(RTLD_DEFAULT, "mallctl");
  void (*release)(void) = dlsym(RTLD_DEFAULT, "MallocExtension_ReleaseFreeMemory");
  if (control != 0) control("arena.4096.purge", 0, 0, 0, 0);
  if (release != 0) release();
  malloc_trim(0);
}

static void go_on_in_a_child(void) {
  if (fork() == 0) return;
  wait(0);
  _exit(0);
}

/// Three children share 32 MiB with it, until there is a file `done`.
static void share(void) {
  scratch(32 * MIB);
  for (int i = 0; i < 3; ++i) {
    if (fork() != 0) continue;
    sink = malloc(1);
    break;
  }
  while (access("done", F_OK) != 0) usleep(10000);
  while (wait(0) > 0) {
  }
  exit(0);
}

int main(int count, char** arguments) {
  const char* layout = arguments[1];
  if (count > 2) remedy = arguments[2];
  pthread_t thread;
  if (strcmp(layout, "every-kind") == 0) every_kind();
  if (strcmp(layout, "dense") == 0) {
    for (int i = 0; i < 400000; ++i) keep(24);
  }
  if (strcmp(layout, "mixed") == 0) spike(1000, 3, 24);
  if (strcmp(layout, "survivors") == 0) spike(100, 30, 100);
  if (strcmp(layout, "holes") == 0) spike(1000, 2000, 1000);
  if (strcmp(layout, "freed") == 0) spike(1000, 0, 0);
  if (strcmp(layout, "turns") == 0) {
    pthread_barrier_init(&turn_over, 0, 2);
    for (int i = 0; i < 3; ++i) {
      pthread_create(&thread, 0, take_turn, 0);
      pthread_barrier_wait(&turn_over);
    }
  }
  if (strcmp(layout, "top") == 0) {
    pthread_create(&thread, 0, spike_in_small_blocks, 0);
    pthread_join(thread, 0);
  }
  if (strcmp(layout, "daemon") == 0) {
    go_on_in_a_child();
    spike(1000, 3, 24);
  }
  if (strcmp(layout, "worker") == 0) {
    for (int i = 0; i < 16000; ++i) scratch(1000);
    go_on_in_a_child();
    keep(24);
  }
  if (strcmp(layout, "share") == 0) share();
  if (strcmp(remedy, "trim") == 0) trim();
  finish();
}
