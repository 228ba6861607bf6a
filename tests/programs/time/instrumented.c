// A program that knows nothing of memlog, built so that the compiler reports each call.
// build: -O0 -finstrument-functions
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

static jmp_buf landing;

static void make_node(void) { free(malloc(24)); }
static void parse_item(void) { make_node(); }

static void parse_list(void) {
  for (int i = 0; i < 5; ++i) parse_item();
}

static void descend(int depth) {
  if (depth > 1) {
    descend(depth - 1);
  } else {
    make_node();
  }
}

static void fail(void) { longjmp(landing, 1); }
static void attempt(void) { fail(); }

static void recover(void) {
  if (setjmp(landing) == 0) attempt();
  make_node();
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "deep") == 0) descend(100000);
  if (argc > 1 && strcmp(argv[1], "longjmp") == 0) recover();
  parse_list();
  return 0;
}
