// Lets Google Benchmark report allocations per iteration. Run the benchmark under the tracer:
//
//     MEMLOG_BENCHMARK_ALLOCATIONS();
//     BENCHMARK_MAIN();
//
// Google Benchmark prints the figures in its JSON output alone (--benchmark_format=json).
#pragma once

#include <benchmark/benchmark.h>
#include <memlog.h>

#include <cstdint>
#include <cstdio>

#include "memlog/counting.h"

namespace memlog {

/// Counts the allocations of the thread that runs the benchmark. The tracer keeps no sizes of live blocks,
/// so max_bytes_used stays 0 and net_heap_growth unset.
class BenchmarkMemoryManager : public benchmark::MemoryManager {
 public:
  void Start() override { start_ = memlog_read_counters(); }

  void Stop(Result& result) override {
    const memlog_counters now = memlog_read_counters();
    result.num_allocs = static_cast<int64_t>(now.allocations - start_.allocations);
    result.total_allocated_bytes = static_cast<int64_t>(now.allocated_bytes - start_.allocated_bytes);
  }

  // Pure virtual up to Google Benchmark 1.7 and gone from 1.8, so it can't be marked `override`.
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Winconsistent-missing-override"
#endif
  void Stop(Result* result) { Stop(*result); }  // NOLINT(modernize-use-override)
#ifdef __clang__
#pragma clang diagnostic pop
#endif

 private:
  memlog_counters start_{};
};

/// Registers a BenchmarkMemoryManager. Where allocations can't be counted it says so on stderr and returns
/// false instead: no figure is better than a false zero.
inline bool register_benchmark_memory_manager() {
  if (!detail::allocations_are_counted()) {
    std::fprintf(stderr, "Allocations will not be reported: %s\n", detail::why_not_counted());
    return false;
  }
  static BenchmarkMemoryManager manager;
  benchmark::RegisterMemoryManager(&manager);
  return true;
}

}  // namespace memlog

/// Registers the manager before main. Write it once, outside any function.
#define MEMLOG_BENCHMARK_ALLOCATIONS()                                    \
  static const bool memlog_benchmark_registered __attribute__((unused)) = \
      ::memlog::register_benchmark_memory_manager()
