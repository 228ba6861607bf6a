// Worked examples of what the random runs of replay/model_test.cpp leave out.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/file.h>
#include <unistd.h>

#include <utility>

#include "memlog/analysis.h"
#include "query/inquiry.h"
#include "support/formatting.h"
#include "support/log_builder.h"
#include "support/scratch.h"

namespace memlog::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class MemoryViews : public testing::Test {
 protected:
  Report report() { return Analysis({log.file()}).report(query); }

  Report report_on_nit(std::string_view text) {
    return Analysis({scratch.write("nit.log", text)}).report(query);
  }

  std::string error() {
    try {
      report();
    } catch (const Error& error) {
      return error.what();
    }
    return "no error";
  }

  /// How many times the query makes the analyzer start reading.
  int passes(Report& answer) {
    Analysis analysis({log.file()});
    int starts = 0;
    double last_fraction = 2;
    analysis.on_progress(
        [&](double fraction) { starts += fraction < std::exchange(last_fraction, fraction) ? 1 : 0; });
    answer = analysis.report(query);
    return starts;
  }

  static std::vector<std::string> names_in(const Report& report) {
    std::vector<std::string> names;
    for (const Row& row : report.rows) names.push_back(row.name);
    return names;
  }

  LogBuilder log;
  ThreadLog& main = log.start_process({.pid = 41, .command = {"/bin/prog", "--fast"}});
  Query query;
  Scratch scratch;
};

TEST_F(MemoryViews, ASpikeWithinAStepIsThePeak) {
  main.scope("steady").allocate(0x1000, 100);
  log.set_time(15ms);
  main.scope("spike").allocate(0x2000, 5000).free(0x2000);
  log.set_time(25ms);
  main.exit();
  const Report heap = report();
  EXPECT_EQ(heap.total.usage.peak_bytes, 5100U);
  EXPECT_EQ(heap.total.peak_time, 15ms);
  EXPECT_THAT(heap.total.timeline, ElementsAre(100, 100, 100));
  EXPECT_THAT(heap.total.step_peaks, ElementsAre(100, 5100, 100));
  EXPECT_THAT(heap.warnings, IsEmpty());
}

TEST_F(MemoryViews, AShortRunIsAlsoDrawnAlongItsEvents) {
  main.scope("a").allocate(0x1000, 10).mark("here").scope("b").allocate(0x2000, 20).free(0x1000).exit();
  const Report heap = report();
  EXPECT_EQ(heap.events_per_step, 1U);
  EXPECT_THAT(heap.total.event_timeline, ElementsAre(10, 30, 20));
  EXPECT_THAT(heap.rows[0].event_timeline, ElementsAre(0, 20, 20));
  EXPECT_EQ(heap.marks.at(0).events, 1U);
}

TEST_F(MemoryViews, EventStepsWidenAndStayExact) {
  for (uint64_t i = 0; i < 1001; ++i) main.allocate(16 * (i + 1), 1);
  const Report heap = report();
  ASSERT_EQ(heap.events_per_step, 8U);
  ASSERT_EQ(heap.total.event_timeline.size(), 126U);
  for (uint64_t step = 0; step < 125; ++step) EXPECT_EQ(heap.total.event_timeline[step], 8 * (step + 1));
  EXPECT_EQ(heap.total.event_timeline.back(), 1001U);
}

TEST_F(MemoryViews, TheLongestRunFitsAThousandSteps) {
  main.allocate(0x1000, 10);
  log.set_time(24h * 365 * 9);
  main.free(0x1000).exit();
  const Report heap = report();
  EXPECT_LE(heap.total.timeline.size(), 1000U);
  EXPECT_EQ(heap.total.timeline.front(), 10U);
  EXPECT_EQ(heap.total.timeline.back(), 0U);
  EXPECT_EQ(heap.events_per_step, 0U);
  query.interval = 1ms;
  EXPECT_THAT(error(), HasSubstr("limit of 100000 steps"));
  query.interval = 0ms;
  EXPECT_THAT(error(), HasSubstr("more than 0"));
}

TEST_F(MemoryViews, VeryManyRowsStillGiveExactTimelines) {
  // 60,000 sizes are too many to keep a timeline each for 600 steps.
  constexpr uint64_t sizes = 60'000;
  for (uint64_t size = 1; size <= sizes; ++size) main.allocate(16 * size, size);
  for (uint64_t step = 1; step < 600; ++step) {
    log.set_time(10ms * step + 1ms);
    main.free(16 * (sizes + 1 - step));
  }
  query.by = GroupBy::size;
  query.top = 2;
  Report heap;
  EXPECT_EQ(passes(heap), 2);
  ASSERT_THAT(names_in(heap), ElementsAre("60000", "59999", "other"));
  ASSERT_EQ(heap.rows[1].timeline.size(), 600U);
  EXPECT_EQ(heap.rows[1].timeline[1], 59'999U);
  EXPECT_EQ(heap.rows[1].timeline[2], 0U);
  EXPECT_EQ(heap.rows[2].timeline[599], (sizes - 599) * (sizes - 598) / 2);
  EXPECT_EQ(heap.rows[2].usage.peak_bytes, (sizes - 2) * (sizes - 1) / 2);

  query.top = 0;
  query.interval = 10ms;
  EXPECT_THAT(error(), HasSubstr("limit of 20000000 timeline values"));
}

TEST_F(MemoryViews, ThePeakOfOtherIsNoSumOfPeaksAndThatOfOneRowTakesOnePass) {
  main.scope("big").allocate(0x1000, 1'000'000);
  for (uint64_t i = 0; i < 5000; ++i) {
    main.scope("x").allocate(0x2000, i).scope("y").allocate(0x3000, 7).free(0x2000).free(0x3000);
    main.allocate(0x3000, 100).free(0x3000);
  }
  query.top = 1;
  Report heap;
  EXPECT_EQ(report().rows.at(1).usage.peak_bytes, 4999U + 7);
  query.top = 2;
  EXPECT_EQ(passes(heap), 1);
  EXPECT_EQ(heap.rows.at(2).usage.peak_bytes, 100U);
}

TEST_F(MemoryViews, ThePeakOfOtherIsExactWheneverTheLeadChanges) {
  // Each case has a row `late` take the lead, and `other` peak at 900 bytes, before or after that.
  for (const auto& [lead_at, peak_at] : {std::pair(9000, 100), {9000, 15'000}, {19'999, 100}, {0, 19'999}}) {
    LogBuilder own;
    ThreadLog& thread = own.start_process();
    thread.scope("early").allocate(0x1000, 500);
    for (int i = 0; i < 20'000; ++i) {
      if (i == lead_at) thread.scope("late").allocate(0x2000, 5000);
      thread.scope("x").allocate(0x3000, i == peak_at ? 300 : 1).scope("y").allocate(0x4000, 100);
      thread.free(0x3000).free(0x4000);
    }
    query.top = 1;
    EXPECT_EQ(Analysis({own.file()}).report(query).rows.at(1).usage.peak_bytes, 900U)
        << lead_at << ' ' << peak_at;
  }
}

TEST_F(MemoryViews, APoolsTagIsItsTypeInAReportOnTheHeapToo) {
  const uint32_t stack = main.stack({0x1101});
  main.scope("parser")
      .allocate(0x10, 8, stack)
      .record(format::PoolAllocation{0x20, 8, stack, main.name("Node")});
  query.by = GroupBy::type;
  EXPECT_THAT(formatted("text", log.file(), query),
              testing::AllOf(HasSubstr("\nNode "), testing::Not(HasSubstr("parser"))));
}

TEST_F(MemoryViews, RowsThatTieAreInOrderOfName) {
  main.scope("c").allocate(0x1000, 8).scope("other").allocate(0x2000, 8).scope("a").allocate(0x3000, 8);
  const Report heap = report();
  EXPECT_THAT(names_in(heap), ElementsAre("a", "c", "other"));
  EXPECT_FALSE(heap.rows[2].is_other);
}

TEST_F(MemoryViews, AWindowThatTheRunLacksIsAnError) {
  main.mark("first");
  log.set_time(50ms);
  main.mark("second").exit();
  query.from = "frist";
  EXPECT_EQ(error(), "no mark is named 'frist': the run has 'first', 'second'");
  query.from = 2s;
  EXPECT_EQ(error(), "the window starts at 2000 ms, after the run's end at 50 ms");
  query.from = "second";
  for (const Moment& too_early : {Moment("first"), Moment(20ms)}) {
    query.to = too_early;
    EXPECT_THAT(error(), HasSubstr("the window is empty"));
  }
  query.to = "third";
  EXPECT_THAT(error(), HasSubstr("no mark is named 'third'"));
}

TEST_F(MemoryViews, OneNameForBothEndsMeansFromThatMarkToItsNext) {
  main.allocate(0x1000, 1)
      .mark("frame")
      .allocate(0x2000, 20)
      .mark("frame")
      .allocate(0x3000, 300)
      .mark("frame");
  query.from = query.to = "frame";
  const Report heap = report();
  EXPECT_EQ(heap.total.usage.allocated_bytes, 20U);
  EXPECT_EQ(heap.marks.size(), 2U);
}

TEST_F(MemoryViews, AFilterThatMatchesNothingSaysSo) {
  main.scope("parser").allocate(0x1000, 8).exit();
  query.tags = {"pars*", "lexer"};
  query.processes = {"41", "prog", "/bin/prog", "*--fast", "42"};
  query.threads = {"41", "worker*"};
  EXPECT_THAT(report().warnings, ElementsAre("no process matches '42'", "no thread matches 'worker*'",
                                             "no tag matches 'lexer'"));
}

TEST_F(MemoryViews, ATagThatOnlyAnotherViewHasPointsToThatView) {
  main.record(format::Map{0x10000, 8192, 0}).scope("parser").allocate(0x1000, 8).exit();
  query.tags = {"parser"};
  EXPECT_THAT(report().warnings, IsEmpty());
  query.view = View::mapped;
  EXPECT_THAT(report().warnings, ElementsAre("no tag matches 'parser' in this view; see --view heap"));
  query.tags = {"?"};
  EXPECT_THAT(report().warnings, IsEmpty());
  query.view = View::leaks;
  EXPECT_THAT(report().warnings, ElementsAre("no tag matches '?' in this view; see --view mapped"));
}

TEST_F(MemoryViews, TheSumOfTheRestDoesNotTakeTheNameOfATag) {
  query.top = 1;
  EXPECT_THAT(names_in(report_on_nit("+\t9\tother\n+\t5\tsmall\n")), ElementsAre("other", "other rows"));
  EXPECT_THAT(names_in(report_on_nit("+\t9\tlarge\n+\t5\tother\n")), ElementsAre("large", "other"));
}

TEST_F(MemoryViews, ATimeWithoutItsUnitIsCalledThat) {
  main.allocate(0x1000, 8).exit();
  query.from = std::string("10");
  EXPECT_THAT(error(), HasSubstr("a time needs its unit, as in 10ms or 10s"));
}

TEST_F(MemoryViews, AThreadIsKnownByItsLastName) {
  ThreadLog& worker = main.start_thread(42, "prog");
  // Enough events that the new name comes in a later batch than the first of them.
  for (int i = 0; i < 100'000; ++i) worker.allocate(0x1000, 1).free(0x1000);
  worker.record(format::Thread{2, 42, "worker"});
  main.allocate(0x2000, 8);
  query.threads = {"worker"};
  EXPECT_EQ(report().total.usage.allocations, 100'000U);
  query.threads = {"prog"};
  EXPECT_EQ(report().total.usage.allocations, 1U);
}

TEST_F(MemoryViews, NamesThatClashGetTheirIds) {
  main.allocate(0x1000, 30).start_thread(50, "io").allocate(0x2000, 20);
  main.start_thread(51, "io").allocate(0x3000, 10);
  query.by = GroupBy::thread;
  EXPECT_THAT(names_in(report()), ElementsAre("prog", "io (50)", "io (51)"));
}

TEST_F(MemoryViews, BlocksAtAnExecLeaveTheTimelineAndAreNoLeaks) {
  main.scope("before").allocate(0x1000, 100);
  log.set_time(10ms);
  main.record(format::Exec{41, "/bin/next"});
  ThreadLog& next = log.start_process({.pid = 41, .command = {"next"}});
  next.scope("after").allocate(0x1000, 30);
  log.set_time(15ms);
  next.exit();
  const Report heap = report();
  EXPECT_THAT(heap.total.timeline, ElementsAre(100, 30));
  EXPECT_EQ(heap.total.usage.peak_bytes, 100U);
  EXPECT_EQ(heap.total.usage.live_bytes, 130U);
  EXPECT_EQ(heap.processes.at(0).end, 10ms);
  EXPECT_EQ(heap.processes.at(1).peak_bytes, 30U);

  query.view = View::leaks;
  const Report leaks = report();
  EXPECT_THAT(names_in(leaks), ElementsAre("after"));
  EXPECT_EQ(leaks.suppressed_bytes, 100U);
}

TEST_F(MemoryViews, RssIsSummedOverLiveProcesses) {
  main.record(format::Rss{1000});
  log.set_time(10ms);
  ThreadLog& child = log.start_process({.pid = 42, .forked = true});
  child.record(format::Rss{500});
  log.set_time(20ms);
  child.exit();
  log.set_time(35ms);
  main.record(format::Rss{1200}).exit();
  EXPECT_THAT(report().rss_timeline, ElementsAre(1000, 1500, 1000, 1200));
  EXPECT_EQ(report().peak_rss_bytes, 1500U);
  query.processes = {"42"};
  EXPECT_THAT(report().rss_timeline, ElementsAre(0, 500, 0, 0));
}

TEST_F(MemoryViews, EveryViewKnowsThePeaksOfTheHeapAndOfMappings) {
  main.allocate(0x1000, 70)
      .record(format::Map{0x10000, 8192, 0})
      .record(format::PoolAllocation{0x1000, 5, 0, 0});
  main.free(0x1000).record(format::Unmap{0x10000, 4096}).exit();
  for (const View view : {View::heap, View::mapped, View::pools, View::leaks, View::spans, View::cpu}) {
    query.view = view;
    const Report answer = report();
    EXPECT_EQ(answer.peak_heap_bytes, 70U);
    EXPECT_EQ(answer.peak_mapped_bytes, 8192U);
    EXPECT_TRUE(answer.has_pools);
  }
}

TEST_F(MemoryViews, APauseIsListedAndExcusesUnknownFrees) {
  main.allocate(0x1000, 8);
  log.set_time(10ms);
  main.record(format::Recording{0}).free(0x1000);
  log.set_time(30ms);
  main.record(format::Recording{1}).free(0x2000).exit();
  query.from = 20ms;
  const Report heap = report();
  EXPECT_EQ(heap.pauses.at(0).from, 20ms);
  EXPECT_EQ(heap.pauses.at(0).to, 30ms);
  EXPECT_EQ(heap.total.usage.live_bytes, 0U);
  EXPECT_THAT(heap.warnings, IsEmpty());
}

TEST_F(MemoryViews, AnomaliesAreCountedInWarnings) {
  main.allocate(0x1000, 8).allocate(0x1000, 16).free(0x2000).free(0x3000).exit();
  EXPECT_THAT(report().warnings,
              ElementsAre(HasSubstr("2 frees match no block"),
                          HasSubstr("1 allocation was at an address that was still live")));
}

TEST_F(MemoryViews, SizeClassesEndAtPowersOfTwo) {
  for (const uint64_t size : {0, 1, 2, 16, 17, 32}) main.allocate(0x1000, size).free(0x1000);
  std::vector<std::array<uint64_t, 3>> classes;
  for (const SizeClass& size : report().sizes)
    classes.push_back({size.up_to_bytes, size.allocations, size.allocated_bytes});
  EXPECT_EQ(classes, (decltype(classes){{1, 2, 1}, {2, 1, 2}, {16, 1, 16}, {32, 2, 49}}));
}

TEST_F(MemoryViews, RowsListTheirHeaviestStacksInnermostFirst) {
  main.scope("tag").allocate(0x1000, 10, main.stack({0x101, 0x901}));
  main.allocate(0x2000, 30, main.stack({0x201, 0x901})).allocate(0x3000, 20, main.stack({0x301, 0x901}));
  query.stacks_per_row = 2;
  const Report heap = report();
  const std::vector<StackUsage>& stacks = heap.rows.at(0).stacks;
  ASSERT_EQ(stacks.size(), 2U);
  EXPECT_EQ(stacks[0].usage.peak_bytes, 30U);
  EXPECT_EQ(heap.frames.at(stacks[0].frames.at(0)).offset, 0x200U);
  EXPECT_EQ(heap.frames.at(stacks[1].frames.at(0)).offset, 0x300U);
  EXPECT_EQ(stacks[0].frames.at(1), stacks[1].frames.at(1));
}

TEST_F(MemoryViews, LeaksHaveAgesAndOnlyASteadyGrowerIsSingledOut) {
  main.scope("once").allocate(0x10, 5000);
  for (uint64_t i = 0; i < 10; ++i) {
    log.set_time(100ms * i);
    main.scope("drip").allocate(0x1000 + 16 * i, 10).scope("churn").allocate(0x20, 99).free(0x20);
    if (i < 5) main.scope("warming").allocate(0x2000 + 16 * i, 100);
  }
  log.set_time(1s);
  main.exit();
  query.view = View::leaks;
  const Report leaks = report();
  ASSERT_THAT(names_in(leaks), ElementsAre("once", "warming", "drip"));
  EXPECT_FALSE(leaks.rows[0].leak->grows_steadily);
  EXPECT_FALSE(leaks.rows[1].leak->grows_steadily);
  EXPECT_TRUE(leaks.rows[2].leak->grows_steadily);
  EXPECT_EQ(leaks.rows[2].leak->oldest_age, 1s);
  EXPECT_EQ(leaks.rows[2].leak->mean_age, 550ms);
}

TEST_F(MemoryViews, SuppressedLeaksAreCountedApart) {
  main.record(format::Module{0x1000, 0x1000, 0, 0, 0, "", "/no/such/libknown.so"});
  main.scope("tag").allocate(0x10, 7, main.stack({0x1101})).allocate(0x20, 20).exit();
  query.view = View::leaks;
  query.suppression_files = {scratch.write("known.supp", "leak:libknown.so\n")};
  const Report leaks = report();
  EXPECT_EQ(leaks.total.usage.live_bytes, 20U);
  EXPECT_EQ(leaks.suppressed_bytes, 7U);
  EXPECT_EQ(leaks.suppressed_blocks, 1U);
}

TEST_F(MemoryViews, ANitFreeOfMoreThanIsLiveIsUnmatched) {
  const std::string text = "+\t60\tA\n+\t40\tA\n-\t40\tA\n-\t61\tA\n-\t1\tB\n# 25.0\n+\t5\tB\n";
  const Report heap = report_on_nit(text);
  EXPECT_THAT(heap.total.timeline, ElementsAre(60, 60, 65));
  EXPECT_EQ(heap.total.usage.peak_bytes, 100U);
  EXPECT_EQ(heap.total.usage.temporary, 1U);
  EXPECT_EQ(heap.total.unmatched_frees, 2U);

  query.view = View::leaks;
  const Report leaks = report_on_nit(text);
  EXPECT_THAT(leaks.total.timeline, ElementsAre(60, 60, 65));
  EXPECT_EQ(leaks.rows.at(0).usage.live_blocks, 1U);
  EXPECT_EQ(leaks.rows.at(0).leak->oldest_age, 25ms);
}

TEST_F(MemoryViews, NitFreesThatPairWithNoBlockLeaveNothingNegative) {
  const std::string text = "+\t100\tA\n# 20.0\n+\t10\tA\n-\t30\tA\n-\t30\tA\n-\t30\tA\n";
  for (const View view : {View::heap, View::leaks}) {
    query.view = view;
    const Usage usage = report_on_nit(text).total.usage;
    EXPECT_EQ(usage.live_bytes, 20U);
    EXPECT_EQ(usage.live_blocks, 0U);
  }
  query.view = View::heap;
  query.by = GroupBy::size;
  EXPECT_EQ(report_on_nit(text).total.unmatched_frees, 3U);
}

TEST_F(MemoryViews, SizesThatWouldOverflowASumAreRefused) {
  for (int i = 0; i < 1 << 15; ++i) main.allocate(0x1000, uint64_t{1} << 48).free(0x1000);
  EXPECT_THAT(error(), HasSubstr("more than the limit of 8 EiB"));
}

TEST(Following, GivesAFreshReportEachTime) {
  LogBuilder log({.seals_last_chunks = false});
  ThreadLog& main = log.start_process({.pid = static_cast<uint32_t>(getpid())});
  main.scope("a").allocate(0x1000, 10);
  // A run holds this lock while it lives.
  const int writer = open(log.file().c_str(), O_RDONLY);
  ASSERT_EQ(flock(writer, LOCK_SH), 0);
  Query query;
  query.to = "done";
  LogSet logs({log.file()});
  Symbolizer symbolizer(logs.catalog());
  Inquiry inquiry(logs, symbolizer, query);
  const Answer& answer = inquiry.ask({query});
  inquiry.refresh();
  const Report early = answer.report;
  EXPECT_EQ(early.total.usage.live_bytes, 10U);
  EXPECT_THAT(early.warnings, Contains(HasSubstr("no mark is named 'done'")));

  log.set_time(25ms);
  main.free(0x1000).scope("b").allocate(0x2000, 4).mark("done").allocate(0x3000, 100).exit();
  log.file();
  close(writer);
  inquiry.refresh();
  const Report& late = answer.report;
  EXPECT_THAT(late.total.timeline, ElementsAre(10, 10, 4));
  EXPECT_EQ(late.total.usage.allocations, 2U);
  EXPECT_THAT(late.warnings, IsEmpty());
}

}  // namespace
}  // namespace memlog::test
