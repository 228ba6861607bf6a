// Generated code without unwind information calls malloc with nonsense in the frame pointer.
// build:
// expect: allocs=1000 frees=1000 exit=0
#include <string.h>
#include <sys/mman.h>

#include "../marker.h"

// void* call(size_t size, void* (*allocate)(size_t), long frame_pointer)
#if defined(__x86_64__)
// push rbp; mov rbp, rdx; call rsi; pop rbp; ret
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xd5, 0xff, 0xd6, 0x5d, 0xc3};
#else
// stp x29, x30, [sp, -16]!; mov x29, x2; blr x1; ldp x29, x30, [sp], 16; ret
static const unsigned code[] = {0xa9bf7bfd, 0xaa0203fd, 0xd63f0020, 0xa8c17bfd, 0xd65f03c0};
#endif

int main(void) {
  for (long i = 0; i < 1000; i++) {
    char* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    __builtin___clear_cache(page, page + sizeof code);
    CHECK(mprotect(page, 4096, PROT_EXEC) == 0);
    void* (*call)(size_t, void* (*)(size_t), long) = (void*)page;
    void* block = call(MARKER, malloc, i * 0x1234567890);
    munmap(page, 4096);
    free(block);
  }
  return 0;
}
