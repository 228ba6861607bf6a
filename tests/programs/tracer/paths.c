// Usage: paths THREADS TURNS PADDING [fork]. Each thread takes every path of TURNS calls of left() and
// right(), below PADDING calls of pad(). A block's size spells its path: a 1, then a bit for each turn, 1 for
// right. Every seventh is never freed. build: -pthread
#include <alloca.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../marker.h"

#define KEEP_FRAME(memory) __asm__ volatile("" : : "r"(memory) : "memory")

static int turns;
static int padding;
static void turn(long path);

__attribute__((noipa)) static void leaf(long path) {
  void* block = malloc(path);
  if (path % 7 != 0) free(block);
  KEEP_FRAME(block);
}

__attribute__((noipa)) static void left(long path) {
  turn(2 * path);
  KEEP_FRAME(0);
}

__attribute__((noipa)) static void right(long path) {
  char* room = alloca(16 * (1 + path % 3));
  turn(2 * path + 1);
  KEEP_FRAME(room);
}

__attribute__((noipa)) static void turn(long path) {
  if (path >> turns != 0) {
    leaf(path);
  } else {
    left(path);
    right(path);
  }
  KEEP_FRAME(0);
}

__attribute__((noipa)) static void pad(int count) {
  count > 1 ? pad(count - 1) : turn(1);
  KEEP_FRAME(0);
}

__attribute__((noipa)) static void* work(void* unused) {
  pad(padding);
  return unused;
}

int main(int argc, char** argv) {
  CHECK(argc >= 4);
  const int count = atoi(argv[1]);
  turns = atoi(argv[2]);
  padding = atoi(argv[3]);
  pthread_t threads[count];
  // The second time in a child, which has its parent's caches and none of its definitions.
  for (int round = 0; round < argc - 3 && (round == 0 || fork() == 0); round++) {
    for (int i = 0; i < count; i++) CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
  }
  wait(NULL);
}
