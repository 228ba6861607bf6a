// Prints "NAME LINE ADDRESS START" for each of its call sites, with addresses as its ELF file numbers them.
// START is that of the function named in the call, or 0.
#include <link.h>
#include <stdio.h>

#define INLINED __attribute__((always_inline))
#define SEPARATE __attribute__((noinline))

// The statement after the call keeps it from becoming a jump.
#define SITE(name, function)                       \
  report(name, __LINE__, (const void*)(function)); \
  asm volatile("")

extern "C" SEPARATE void report(const char* name, int line, const void* function) {
  const ElfW(Addr) bias = _r_debug.r_map->l_addr;
  printf("%s %d %lu %lu\n", name, line, (ElfW(Addr))__builtin_return_address(0) - 1 - bias,
         function != nullptr ? (ElfW(Addr))function - bias : 0);
}

extern "C" SEPARATE void exported() { SITE("exported", exported); }
extern "C" void __exported_alias() __attribute__((alias("exported")));

static SEPARATE void hidden() { SITE("hidden", hidden); }

namespace shapes {
namespace {
struct Local {
  static inline INLINED void touch() { SITE("local", nullptr); }
};
}  // namespace

template <class T>
struct Box {
  inline INLINED void fill(T) { SITE("nested", nullptr); }
};

inline INLINED void pack() { Box<unsigned long>().fill(1); }
constexpr int fill_line = __LINE__ - 1;

SEPARATE void ship(int) {
  pack();
  report("pack", __LINE__ - 1, nullptr);
  report("fill", fill_line, nullptr);
  Local::touch();
  [](int) INLINED { SITE("lambda", nullptr); }(1);
}
}  // namespace shapes

int main(int count, char**) {
  exported();
  hidden();
  shapes::ship(count);
}
