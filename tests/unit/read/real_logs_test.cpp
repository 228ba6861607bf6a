// Logs that the tracer wrote: those of each version, kept for good, and one that is still growing.
#include <csignal>
#include <unordered_set>

#include "support/programs.h"
#include "support/tracing.h"
#include "unit/read/reading.h"

namespace memlog::test {
namespace {

Usage usage_of(const Report& report, const std::string& name) {
  for (const Row& row : report.rows) {
    if (row.name == name) return row.usage;
  }
  return {};
}

// The figures follow from programs/read/sample.c, and from the 288 bytes that glibc 2.36 took for its thread.
TEST(Samples, OfEachVersionKeepTheirTotals) {
  for (const char* name : {"version1.log", "version1.packed", "version2.log", "version2.packed"}) {
    SCOPED_TRACE(name);
    Analysis analysis({source_path("tests/samples") / name});
    const Report heap = analysis.report();
    EXPECT_TRUE(heap.complete);
    EXPECT_EQ(heap.total.usage.allocations, 10 + 100 + 1 + 1U);
    EXPECT_EQ(heap.total.usage.frees, 100 + 3U);
    EXPECT_EQ(heap.total.usage.allocated_bytes, 10'000 + 2400 + 500 + 288U);
    EXPECT_EQ(heap.total.usage.peak_bytes, 10'000 + 288 + 24U);
    EXPECT_EQ(heap.total.inherited_frees, 1U);
    EXPECT_EQ(heap.total.unmatched_frees, 0U);
    EXPECT_EQ(usage_of(heap, "worker").temporary, 100U);
    EXPECT_EQ(usage_of(heap, "child").live_bytes, 500U);
    EXPECT_EQ(heap.peak_mapped_bytes, 65'536U);
    EXPECT_EQ(heap.marks.at(0).name, "kept");
    Query pools;
    pools.view = View::pools;
    EXPECT_EQ(usage_of(analysis.report(pools), "Node").live_bytes, 48U);
  }
}

// Of programs/tracer/paths.c, folded and at a depth of 20: 16 paths that stay within it, then 16 that pass
// it.
TEST(Samples, OfVersion2KeepTheirFoldedAndCutStacks) {
  Query query;
  query.by = GroupBy::module;
  query.top = 0;
  query.stacks_per_row = Query::all_stacks;
  for (const char* name : {"folded2.log", "folded2.packed"}) {
    const Report report = Analysis({source_path("tests/samples") / name}).report(query);
    Usage folded;
    size_t count = 0;
    for (const Row& row : report.rows) {
      for (const StackUsage& stack : row.stacks) {
        if (!stack.folded || row.name != "paths") continue;
        ++count;
        folded.allocations += stack.usage.allocations;
        folded.allocated_bytes += stack.usage.allocated_bytes;
      }
    }
    // Four orders of turns. In the two that have both, either or both repeat, which a cut stack doesn't tell.
    EXPECT_EQ(count, 4 + (2 + 2 * 3U)) << name;
    EXPECT_EQ(folded.allocations, 2 * 16U) << name;
    EXPECT_EQ(folded.allocated_bytes, 16 * (16 + 31U)) << name;
  }
}

TEST(Samples, ThePackedOneKeepsItsSymbols) {
  Query query;
  query.stacks_per_row = 1;
  const Report report = Analysis({source_path("tests/samples/version1.packed")}).report(query);
  EXPECT_EQ(usage_of(report, "keep_blocks").live_bytes, 7000U);
  const Frame& frame = report.frames.at(report.rows.at(0).stacks.at(0).frames.at(0));
  EXPECT_EQ(frame.file + ":" + std::to_string(frame.line), "/tmp/sample/sample.c:12");
}

struct Matcher {
  std::unordered_set<uint64_t> live;
  uint64_t frees = 0;
  uint64_t anomalies = 0;

  EventSink sink() {
    return [this](std::span<const Event> events, double) {
      for (const Event& event : events) {
        if (event.kind == EventKind::allocate && !live.insert(event.address).second) ++anomalies;
        if (event.kind == EventKind::free) ++(live.erase(event.address) == 1 ? frees : anomalies);
      }
    };
  }
};

TEST(GrowingLogs, NeverShowAFreeWithoutItsAllocationAndLoseNoEvent) {
  const Scratch scratch;
  Background program(traced(scratch, {compile("read/exchange.c", {"-pthread"})}));
  program.wait_for_output("started");
  LogSet logs({scratch / "memory.log"});
  Matcher followed;
  EXPECT_TRUE(logs.read(followed.sink()).still_running);
  for (int looks = 0; looks < 30 || followed.frees < 20'000; ++looks) {
    ASSERT_TRUE(logs.read_more(followed.sink()).still_running);
    ASSERT_EQ(followed.anomalies, 0U);
  }
  program.stop(SIGKILL);
  const PassSummary summary = logs.read_more(followed.sink());
  EXPECT_FALSE(summary.still_running);
  EXPECT_EQ(followed.anomalies, 0U);

  Matcher whole;
  LogSet({scratch / "memory.log"}).read(whole.sink());
  EXPECT_EQ(followed.frees, whole.frees);
}

}  // namespace
}  // namespace memlog::test
