// A growing cache, a leak, a lost cycle and a fragmented heap, with a snapshot before and after.
#include <memlog.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct Link {
  struct Link* next;
  void* data;
};

struct Link* cache;
struct Link* audits;
static void* spike[40000];

static void* make_value(void) { return memset(malloc(2000), 1, 2000); }

static void remember(void) {
  struct Link* entry = malloc(sizeof *entry);
  *entry = (struct Link){cache, make_value()};
  cache = entry;
}

static void* make_payload(void) { return memset(malloc(300), 1, 300); }

static void lose_request(void) {
  *(struct Link*)malloc(sizeof(struct Link)) = (struct Link){0, make_payload()};
}

static void lose_pair(void) {
  struct Link* first = calloc(1, 64);
  first->next = calloc(1, 64);
  first->next->next = first;
}

static void audit(void) {
  struct Link* entry = malloc(sizeof *entry);
  *entry = (struct Link){audits, 0};
  audits = entry;
}

static void wipe_stack(void) {
  char frame[8192];
  memset(frame, 0, sizeof frame);
}

int main(int count, char** arguments) {
  (void)count;
  for (int i = 0; i < 100; ++i) remember();
  memlog_snapshot(arguments[1]);
  for (int i = 0; i < 400; ++i) {
    remember();
    if (i % 10 == 0) lose_request();
    if (i % 20 == 0) lose_pair();
    if (i % 20 == 0) usleep(12000);
  }
  for (int i = 0; i < 40000; ++i) {
    spike[i] = memset(malloc(1000), 1, 1000);
    if (i % 8 == 7) audit();
  }
  for (int i = 0; i < 40000; ++i) free(spike[i]);
  memset(spike, 0, sizeof spike);
  wipe_stack();
  usleep(50000);
  memlog_snapshot("after");
  usleep(50000);
  return 0;
}
