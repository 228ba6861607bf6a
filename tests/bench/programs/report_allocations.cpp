// How often the analyzer allocates for one report.
#include <memlog/benchmark.h>

#include <map>

#include "memlog/analysis.h"
#include "support/log_builder.h"

namespace {

/// Written once, in the timed run, because the run that counts allocations counts a benchmark's setup too.
std::filesystem::path log_of(int64_t events) {
  static std::map<int64_t, std::pair<memlog::test::LogBuilder, std::filesystem::path>> logs;
  auto& [log, file] = logs[events];
  if (!file.empty()) return file;
  memlog::test::ThreadLog& thread = log.start_process();
  for (int64_t pair = 0; pair < events / 2; ++pair) {
    const auto address = static_cast<uint64_t>(16 + pair % 1000 * 16);
    thread.allocate(address, 24).free(address);
  }
  thread.exit();
  return file = log.file();
}

void report_on_events(benchmark::State& state) {
  const std::filesystem::path file = log_of(state.range(0));
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(memlog::Analysis({file}).report());
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

// Logs this small are read on the calling thread, the one whose allocations are counted.
BENCHMARK(report_on_events)->ArgName("events")->Arg(4'000)->Arg(40'000)->Iterations(16);

}  // namespace

MEMLOG_BENCHMARK_ALLOCATIONS();
BENCHMARK_MAIN();
