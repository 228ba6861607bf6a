// The analyzer's inner loops allocate nothing once their tables have grown. Its own tracer does the counting.
#include <gtest/gtest.h>
#include <memlog/gtest.h>

#include <algorithm>
#include <iostream>

#include "query/round.h"
#include "support/log_builder.h"
#include "support/tracing.h"
#include "views/parts/snapshots.h"

namespace memlog::test {
namespace {

/// Feeds one round of work to a report twice, and checks the second.
void check_a_steady_round(View view) {
  LogBuilder log;
  ThreadLog& main = log.start_process().record(format::Profiling{"*", 0, 0, 100});
  const uint32_t name = main.name("round");
  main.mark("start").record(format::ScopeBegin{0, name, 0});
  for (uint64_t block = 1; block <= 500; ++block) main.allocate(16 * block, block);
  main.record(format::CpuSample{0, 1000});
  for (uint64_t block = 1; block <= 500; ++block) main.free(16 * block);
  main.record(format::SpanEnd{0, 0});

  LogSet logs({log.file()});
  std::vector<Event> events;
  const PassSummary summary = logs.read(
      [&](std::span<const Event> batch, double) { events.insert(events.end(), batch.begin(), batch.end()); });
  const std::span<const Event> round(std::ranges::find(events, EventKind::mark, &Event::kind) + 1,
                                     events.end());

  Query query;
  query.view = view;
  const Question question{query};
  Symbolizer symbolizer(logs.catalog());
  Attributor attributor(logs.catalog(), symbolizer, query);
  Filter filter(logs.catalog(), attributor, query);
  Snapshots snapshots(logs.catalog(), symbolizer, attributor, query);
  const FoldedPast past(std::nullopt, query, false);
  Round asked(logs.catalog(), past,
              {{question,
                query,
                MemoryKind::heap,
                logs.catalog(),
                symbolizer,
                attributor,
                filter,
                {},
                true,
                snapshots}});
  memlog::Pass& pass = asked.pass();
  pass.feed(events);
  if (view == View::heap) {
    // A short run is charted along its events, and each step of that chart is stored.
    EXPECT_ALLOCATIONS_AT_MOST(round.size() / 20, pass.feed(round));
  } else {
    EXPECT_NO_ALLOCATIONS(pass.feed(round));
  }
  pass.catch_up(summary.duration);
  EXPECT_EQ(asked.report(0, summary).total.usage.allocations, 1000);
}

TEST(Allocations, OnlyForTheChartInTheHeapView) { check_a_steady_round(View::heap); }
TEST(Allocations, NoneInTheSpansView) { check_a_steady_round(View::spans); }
TEST(Allocations, NoneInTheCpuView) { check_a_steady_round(View::cpu); }

TEST(Allocations, DecodingMakesNonePerEvent) {
  // Small enough to be decoded on this thread, where it can be counted.
  LogBuilder log;
  ThreadLog& main = log.start_process();
  for (uint64_t block = 1; block <= 10'000; ++block) main.allocate(16 * block, 24).free(16 * block);
  LogSet logs({log.file()});
  size_t events = 0;
  const EventSink count = [&](std::span<const Event> batch, double) { events += batch.size(); };
  EXPECT_ALLOCATIONS_AT_MOST(200, logs.read(count));
  EXPECT_GE(events, 20'000);
}

}  // namespace
}  // namespace memlog::test

/// Runs itself again under the tracer, without which every test here would be skipped.
int main(int argc, char** argv) {
  using namespace memlog::test;
  if (getenv("MEMLOG_FILE") != nullptr) {
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
  }
  const Scratch scratch;
  Arguments arguments(argv, argv + argc);
  arguments.front() = std::filesystem::read_symlink("/proc/self/exe");
  const Outcome outcome = run(traced(scratch, arguments, {{"MEMLOG_FILE", "memory.log"}}));
  std::cout << outcome.out << outcome.err;
  return outcome.status;
}
