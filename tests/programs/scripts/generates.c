// Generates code that calls back to allocate, and names it in a perf map, whose path it prints. The second
// function takes the first one's address. Given an argument, the code keeps nonsense in the frame pointer.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../marker.h"

// void call(size_t size, void (*allocate)(size_t), long nonsense)
#if defined(__x86_64__)
// push rbp; mov rbp, rsp or rdx; call rsi; pop rbp; ret
static const unsigned char tidy[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd6, 0x5d, 0xc3};
static const unsigned char untidy[] = {0x55, 0x48, 0x89, 0xd5, 0xff, 0xd6, 0x5d, 0xc3};
#else
// stp x29, x30, [sp, -16]!; mov x29, sp or x2; blr x1; ldp x29, x30, [sp], 16; ret
static const unsigned tidy[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
static const unsigned untidy[] = {0xa9bf7bfd, 0xaa0203fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#endif

static char* page;
typedef void (*Call)(size_t, void (*)(size_t), long);

__attribute__((noinline)) static void allocate(size_t size) { CHECK(malloc(size) != NULL); }

// A ring of frame records on the stack, of which the last returns to a function's first instruction.
__attribute__((noinline)) static void call_generated(size_t size) {
  volatile long records[4] = {(long)&records[2], 0x12345678, (long)&records[0], (long)&allocate};
  for (long turn = 0; turn < 100; turn++) {
    const long nonsense[] = {(long)records, (long)records + 1, 0, turn << 40, (long)records + (turn << 16)};
    ((Call)page)(size, allocate, nonsense[turn % 5]);
  }
}

int main(int count, char** arguments) {
  (void)arguments;
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
  fputs(path, stdout);
  FILE* map = fopen(path, "w");
  page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(map != NULL && page != MAP_FAILED);
  memcpy(page, count > 1 ? untidy : tidy, sizeof tidy);
  __builtin___clear_cache(page, page + sizeof tidy);

  for (int i = 0; i < 1000; i++) fprintf(map, "%x 10 Builtin:Unused%d\n", 16 * i, i);
  fprintf(map, "%lx 40 JS:*first /srv/app.js:3:1\n", (long)page);
  fflush(map);
  call_generated(1001);
  fprintf(map, "%lx 40 JS:~second /srv/app.js:9:1\n", (long)page);
  fflush(map);
  call_generated(1002);
  return 0;
}
