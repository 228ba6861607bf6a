// A user's benchmark: 3 blocks of 100 bytes in each iteration.
// build: -O0 -std=c++11 -Wall -Wextra -Werror -lbenchmark -pthread
#include <memlog/benchmark.h>

#include <cstdlib>

static void three_blocks(benchmark::State& state) {
  for (auto _ : state) {
    for (int i = 0; i < 3; ++i) free(malloc(100));
  }
}
BENCHMARK(three_blocks)->Iterations(16);

static void no_blocks(benchmark::State& state) {
  for (auto _ : state) benchmark::ClobberMemory();
}
BENCHMARK(no_blocks)->Iterations(16);

MEMLOG_BENCHMARK_ALLOCATIONS();
BENCHMARK_MAIN();
