// The cost of one malloc and its free. LD_PRELOAD chooses the allocator, and whether it is traced.
#include <benchmark/benchmark.h>

#include <cstdlib>

namespace {

[[gnu::noinline]] void allocate_below(int64_t frames, benchmark::State& state) {
  if (frames > 1) {
    allocate_below(frames - 1, state);
    // Keeps the call from becoming a jump.
    benchmark::ClobberMemory();
    return;
  }
  for ([[maybe_unused]] auto iteration : state) {
    void* block = std::malloc(64);
    benchmark::DoNotOptimize(block);
    std::free(block);
  }
}

void malloc_and_free(benchmark::State& state) { allocate_below(state.range(0), state); }

// A fixed count bounds the log.
BENCHMARK(malloc_and_free)
    ->ArgName("depth")
    ->Arg(1)
    ->Arg(16)
    ->Arg(100)
    ->Threads(1)
    ->Threads(2)
    ->Threads(8)
    ->Iterations(400'000);

}  // namespace

BENCHMARK_MAIN();
