// Usage: linked_blocks COUNT. Fills a hash table with COUNT blocks, half of them nodes and half their values,
// loses every thousandth node, takes a snapshot, and prints for how many seconds it stood still.
#include <memlog.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

struct node {
  struct node* next;
  char* value;
  uint64_t key;
};

struct node** volatile buckets;
struct node* volatile latest;

static double now_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const long node_count = atol(argv[1]) / 2;
  const long bucket_count = node_count / 2 + 1;
  buckets = calloc(bucket_count, sizeof *buckets);
  uint64_t key = 1;
  for (long i = 0; i < node_count; i++) {
    key = key * 6364136223846793005U + 1442695040888963407U;
    struct node** bucket = &buckets[(key >> 33) % bucket_count];
    latest = malloc(sizeof *latest);
    *latest = (struct node){*bucket, calloc(1, 16 + (key >> 59)), key};
    if (i % 1000 != 0) *bucket = latest;
  }
  const double start = now_seconds();
  memlog_snapshot(NULL);
  printf("%f\n", now_seconds() - start);
  return 0;
}
