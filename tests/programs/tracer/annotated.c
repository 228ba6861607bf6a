/* Uses all of memlog.h, in the part of the language that C99 and C++11 share. As a PLUGIN it has run()
 * instead of main(). Prints whether the tracer is there, and what the counters saw. */
#include <memlog.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static jmp_buf recovery;

static void recurse(int depth) {
  MEMLOG_SCOPE("recursive");
  free(malloc(1));
  if (depth > 1) recurse(depth - 1);
}

static void use_scopes(void) {
  MEMLOG_SCOPE("parser");
  free(malloc(100));
  {
    MEMLOG_SCOPE("lexer");
    MEMLOG_SCOPE("token");
    free(malloc(20));
  }
  free(malloc(100));
}

static void use_tokens(void) {
  char name[] = "first";
  memlog_token outer = memlog_enter(name);
  void* block;
  strcpy(name, "other");
  block = malloc(300);
  if (setjmp(recovery) == 0) {
    (void)memlog_enter("abandoned");
    longjmp(recovery, 1);
  }
  memlog_leave(outer);
  outer = memlog_enter(name);
  free(block);
  free(malloc(400));
  memlog_leave(outer);
}

static void use_pool(void) {
  static char pool[3][48];
  int i;
  for (i = 0; i < 3; i++) memlog_pool_alloc(pool[i], sizeof pool[i], "Node");
  memlog_pool_free(pool[1]);
  (void)pool;
}

#ifdef __cplusplus
extern "C" void run(void);
#endif

void run(void) {
  memlog_counters before = memlog_read_counters(), after;
  use_scopes();
  after = memlog_read_counters();
  memlog_mark("parsed");
  recurse(5);
  memlog_mark("recursed");
  use_tokens();
  use_pool();
  memlog_pause();
  use_scopes();
  memlog_resume();
  printf("active %d, allocations %d, frees %d, bytes %d\n", memlog_active(),
         (int)(after.allocations - before.allocations), (int)(after.frees - before.frees),
         (int)(after.allocated_bytes - before.allocated_bytes));
}

#ifndef PLUGIN
int main(void) {
  run();
  return 0;
}
#endif
