// A fast timer interrupts malloc and free at any instruction. Needs reentrant_allocator.c.
// The handler does as the argument says: allocate, jump or fork. Prints the number of marker blocks.
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "../marker.h"

static sigjmp_buf recovery;
static volatile sig_atomic_t ticks, in_child;

static void arm_timer(void) { setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 30}}, NULL); }

static void allocate(void) { churn(1); }

static void jump(void) { siglongjmp(recovery, 1); }

// The child returns into whatever was interrupted.
static void split(void) {
  pid_t child = _Fork();
  in_child = child == 0;
  if (!in_child) await_success(child);
}

static void (*action)(void);
static int wanted_ticks;

static void on_tick(int number) {
  ticks += number == SIGALRM;
  if (action != split && ticks < wanted_ticks) arm_timer();
  action();
  if (action == split && !in_child && ticks < wanted_ticks) arm_timer();
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  action = strcmp(argv[1], "allocate") == 0 ? allocate : strcmp(argv[1], "jump") == 0 ? jump : split;
  wanted_ticks = action == split ? 200 : 3000;
  signal(SIGALRM, on_tick);
  if (sigsetjmp(recovery, 1) == 0) arm_timer();
  while (ticks < wanted_ticks && !in_child) free(malloc(8));
  churn(10);
  if (in_child) _exit(0);
  printf("%d", 10 + (action == allocate ? ticks : action == split ? 10 * ticks : 0));
  return 0;
}
