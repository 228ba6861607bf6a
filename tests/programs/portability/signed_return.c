// Prints "signed" if a return address on AArch64's stack carries a signature.
// build: -fno-omit-frame-pointer
#include <stdio.h>

__attribute__((noinline)) int has_signature(void) {
  fflush(stdout);  // A call makes this function save its return address.
  void* const* frame = __builtin_frame_address(0);
  return frame[1] != __builtin_return_address(0);
}

// A signature may be zero by chance, so try at several depths, which sign differently.
__attribute__((noinline)) int any_signed(int depth) {
  return depth > 0 && (any_signed(depth - 1) | has_signature());
}

int main(void) {
  puts(any_signed(16) ? "signed" : "plain");
  return 0;
}
