// Allocation before main (preinit, constructors) and after it (atexit, static
// destructors, the last stdio flush). Each stage has its own power of two.
// build:
// expect: allocs=127 frees=127 exit=3
#include <cstdio>
#include <cstdlib>

constexpr std::size_t marker = 7777;
static void* earliest;

static void churn(int count) {
  while (count--) std::free(std::malloc(marker));
}

// Runs before the constructors of every library, preloaded ones included.
static void preinit() { earliest = std::malloc(marker); }
[[gnu::used, gnu::section(".preinit_array")]] static void (*entry)() = preinit;

static struct global {
  global() { churn(2); }
  ~global() { churn(4); }
} instance;

[[gnu::constructor]] static void constructor() { churn(8); }
[[gnu::destructor]] static void destructor() { churn(16); }

// Runs after the destructors of every library.
static ssize_t last_flush(void*, const char*, std::size_t size) {
  std::free(earliest);
  churn(64);
  return size;
}

int main() {
  std::atexit([] { churn(32); });
  std::fputc('x', fopencookie(nullptr, "w", {nullptr, last_flush, nullptr, nullptr}));
  return 3;
}
