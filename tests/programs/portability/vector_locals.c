// On AArch64, allocates below a frame whose size depends on the length of SVE's vectors, and below one whose
// unwind program has PAuth_LR's opcode.
// Older versions of GNU ld refuse that opcode.
// build: -O2 -march=armv8.2-a+sve -fno-optimize-sibling-calls -fomit-frame-pointer -fuse-ld=gold
#include <arm_sve.h>
#include <stdlib.h>
#include <sys/prctl.h>

#define NOINLINE __attribute__((noipa))

NOINLINE void leaf(void* unused) {
  (void)unused;
  free(malloc(7777));
}

NOINLINE void with_vectors(void) {
  svint32_t first = svdup_s32(1);
  svint32_t second = svdup_s32(2);
  leaf(&first);
  leaf(&second);
}

// Twice, so that the state is as the compiler left it.
NOINLINE void signed_with_pc(void) {
  __asm__ volatile(".cfi_escape 0x2c, 0x2c" ::: "memory");
  leaf(NULL);
}

int main(void) {
  for (int bytes = 16; bytes <= 64; bytes *= 2) {
    if (prctl(PR_SVE_SET_VL, bytes) != bytes) return 1;
    with_vectors();
  }
  signed_with_pc();
  return 0;
}
