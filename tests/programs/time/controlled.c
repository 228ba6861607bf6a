// Pauses its own recording, or reads its counters. Each block's size says what became of it.
// build: -pthread
#include <memlog.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void pause_by_call(void) { memlog_pause(); }
static void resume_by_call(void) { memlog_resume(); }
static void switch_by_signal(void) { raise(SIGUSR2); }

static void with_a_pause(void (*stop)(void), void (*go_on)(void)) {
  void* freed_while_paused = malloc(1001);
  stop();
  free(freed_while_paused);
  void* allocated_while_paused = malloc(1002);
  free(malloc(1003));
  usleep(30000);
  go_on();
  free(allocated_while_paused);
  free(malloc(1004));
}

static void* allocate_elsewhere(void* unused) {
  for (int i = 0; i < 50; ++i) free(malloc(1));
  return unused;
}

static void print_counters(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, allocate_elsewhere, NULL);
  const memlog_counters before = memlog_read_counters();
  void* block = realloc(malloc(100), 300);
  void* kept = calloc(4, 5);
  free(block);
  free(NULL);
  void* failed = malloc((size_t)1 << 60);
  usleep(10000);
  const memlog_counters after = memlog_read_counters();
  pthread_join(thread, NULL);
  printf("%d allocations, %d frees, %d bytes\n", (int)(after.allocations - before.allocations),
         (int)(after.frees - before.frees), (int)(after.allocated_bytes - before.allocated_bytes));
  free(kept);
  free(failed);
}

int main(int argc, char** argv) {
  const char* way = argc > 1 ? argv[1] : "";
  if (strcmp(way, "call") == 0) with_a_pause(pause_by_call, resume_by_call);
  if (strcmp(way, "signal") == 0) with_a_pause(switch_by_signal, switch_by_signal);
  if (strcmp(way, "counters") == 0) print_counters();
  return 0;
}
