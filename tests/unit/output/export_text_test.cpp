// The exports' exact text, for small logs whose answers are worked out by hand.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>

#include "memlog/analysis.h"
#include "support/formatting.h"
#include "support/log_builder.h"
#include "support/scratch.h"

namespace memlog::test {
namespace {

using namespace std::chrono_literals;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

const std::string memplot_header = "time, class, acpt, asiz, dcpt, dsiz, cpttot, siztot\n";

std::string exported(std::string_view format, const std::vector<Path>& paths, const Query& query = {}) {
  LogSet logs(paths);
  return formatted(format, logs, query);
}

std::string from_nit(std::string_view format_name, std::string_view nit_text, const Query& query = {}) {
  const Scratch scratch;
  return exported(format_name, {scratch.write("memory.log", nit_text)}, query);
}

Query window(Duration from, Duration to) {
  Query query;
  query.from = from;
  query.to = to;
  return query;
}

TEST(Memplot, AMarkClosesSlicesOnlyOnceItIsPastTheirEnd) {
  EXPECT_EQ(from_nit("memplot", "# 0.5\n+\t10\tA\n# 100.0\n+\t20\tA\n# 100.1\n-\t10\tA\n# 350\n+\t1\tA\n"),
            memplot_header +
                "0.0, A, 2, 30, 0, 0, 2, 30\n0.0, other, 0, 0, 0, 0, 0, 0\n"
                "100.0, A, 0, 0, 1, 10, 1, 20\n100.0, other, 0, 0, 0, 0, 0, 0\n"
                "200.0, A, 0, 0, 0, 0, 1, 20\n200.0, other, 0, 0, 0, 0, 0, 0\n"
                "300.0, A, 1, 1, 0, 0, 2, 21\n300.0, other, 0, 0, 0, 0, 0, 0\n");
}

TEST(Memplot, ListsTheTenTagsThatEndLargestSmallestFirst) {
  std::string log = "# 0\n+\t999\tgone\n-\t999\tgone\n";
  std::string expected = memplot_header;
  for (int size = 1; size <= 11; ++size) {
    log += fmt::format("+\t{0}\tT{0}\n", size);
    if (size > 1) expected += fmt::format("0.0, T{0}, 1, {0}, 0, 0, 1, {0}\n", size);
  }
  EXPECT_EQ(from_nit("memplot", log), expected + "0.0, other, 2, 1000, 1, 999, 1, 1\n");
}

TEST(Memplot, CountsAFreeWithoutAnAllocationAsMemplotDoes) {
  EXPECT_THAT(from_nit("memplot", "# 0\n-\t8\tA\n"), HasSubstr("0.0, A, 0, 0, 1, 8, -1, -8\n"));
}

TEST(Memplot, KeepsItsColumnsAndReadsPastBlankLines) {
  EXPECT_EQ(
      from_nit("memplot", "# 0\n+\t2\tMap[K, V]\n\n+\t1\t=1\n+\t5\tother\n"),
      memplot_header +
          "0.0, '=1, 1, 1, 0, 0, 1, 1\n0.0,\"Map[K, V]\", 1, 2, 0, 0, 1, 2\n0.0, other, 1, 5, 0, 0, 1, 5\n");
}

TEST(Memplot, AWindowCountsItsOwnEventsOnTopOfEarlierTotals) {
  EXPECT_EQ(from_nit("memplot", "# 0\n+\t10\tA\n# 210\n+\t1\tA\n# 260\n+\t2\tA\n# 400\n+\t4\tA\n",
                     window(250ms, 290ms)),
            memplot_header + "200.0, A, 1, 2, 0, 0, 3, 13\n200.0, other, 0, 0, 0, 0, 0, 0\n");
}

TEST(Memplot, RefusesMillionsOfSlicesAndTakesAWiderInterval) {
  const char* log = "# 0\n+\t1\tA\n# 200000000\n";
  EXPECT_THAT([&] { from_nit("memplot", log); }, ThrowsMessage<Error>(HasSubstr("--interval")));
  Query hourly;
  hourly.interval = 1h;
  EXPECT_THAT(from_nit("memplot", log, hourly), EndsWith("198000000.0, other, 0, 0, 0, 0, 0, 0\n"));
}

TEST(Nit, ANitLogComesOutAsItWentIn) {
  const std::string log =
      "# 0.374238\n+\t72\tcore::Sys\n+\t0\t?\n# 12.621765\n-\t72\tcore::Sys\n-\t9\tStray\n# 20.000000\n";
  EXPECT_EQ(from_nit("nit", log), log);
}

TEST(Nit, AFreeHasItsBlocksSizeAndTagAndATagStaysOnItsLine) {
  LogBuilder log;
  ThreadLog& main = log.start_process();
  main.scope("two\nlines\t").allocate(0x1000, 64).scope("").allocate(0x2000, 8);
  log.set_time(20ms);
  main.free(0x1000);
  log.set_time(30ms);
  main.exit();
  EXPECT_EQ(exported("nit", {log.file()}),
            "# 0.000000\n+\t64\ttwo\\nlines\\t\n+\t8\t?\n# 20.000000\n-\t64\ttwo\\nlines\\t\n# 30.000000\n");
  EXPECT_EQ(exported("nit", {log.file()}, window(5ms, 10ms)), "# 10.000000\n");
}

TEST(Nit, ASampleBecomesTheBlocksThatItStandsFor) {
  LogBuilder log;
  log.header().sample_bytes = 1000;
  log.start_process().allocate(0x1000, 100).exit();
  // 100 / (1 - exp(-100 / 1000)) is 1,050.8 bytes, in 10.5 blocks.
  const Scratch scratch;
  const Usage copy =
      Analysis({scratch.write("copy.nit", exported("nit", {log.file()}))}).report().total.usage;
  EXPECT_EQ(copy.allocations, 11);
  EXPECT_EQ(copy.allocated_bytes, 1051);
}

TEST(Folded, ATagIsNeverTakenForTwoFramesOrForAWeight) {
  EXPECT_EQ(from_nit("folded", "# 0\n+\t5\ta;b\n+\t7\tlevel 2\n"), "a:b 5\nlevel_2 7\n");
}

TEST(Massif, HasASnapshotForThePeakHoweverShort) {
  const std::string text = from_nit("massif", "# 0\n+\t5\tA\n# 12\n+\t100\tB\n-\t100\tB\n# 15\n");
  EXPECT_THAT(text, HasSubstr("time=12\nmem_heap_B=105\nmem_heap_extra_B=0\nmem_stacks_B=0\nheap_tree=peak\n"
                              "n2: 105 (heap allocation functions) malloc/new/new[], --alloc-fns, etc.\n"
                              " n0: 100 0x0: B\n n0: 5 0x0: A\n"));
}

TEST(Chrome, KeepsApartProcessesThatHadOneIdAndJoinsThoseThatExec) {
  LogBuilder first;
  first.start_process({.pid = 7, .command = {"sh"}}).record(format::Exec{7, "ls"});
  first.start_process({.pid = 7, .command = {"ls", "-l"}}).exit();
  LogBuilder second;
  second.start_process({.pid = 7, .command = {"cat"}}).exit();
  const std::string trace = exported("chrome", {first.file(), second.file()});
  EXPECT_THAT(trace, HasSubstr(R"("args":{"name":"sh -> ls -l"})"));
  EXPECT_THAT(trace, HasSubstr(R"("args":{"name":"cat"})"));
}

TEST(Chrome, MarksSpansThatAKillLeftOpenAndShowsPauses) {
  LogBuilder log;
  ThreadLog& main = log.start_process().record(format::Profiling{"*", 40, 0, 0});
  main.record(format::ScopeBegin{0, main.name("serve"), 0});
  log.set_time(2ms);
  main.record(format::Recording{0});
  const std::string trace = exported("chrome", {log.file()});
  EXPECT_THAT(trace,
              HasSubstr(R"("name":"serve","pid":100,"tid":100,"ts":0.000,"dur":2000.000,)"
                        R"("args":{"allocations":0,"frees":0,"allocated_bytes":0,"unfinished":true})"));
  EXPECT_THAT(trace, HasSubstr(R"("name":"recording paused","pid":100,"tid":100,"ts":2000.000)"));
  EXPECT_THAT(exported("chrome", {log.file()}, window(0ms, 1ms)), Not(HasSubstr("unfinished")));
}

TEST(Page, QuotesACommandAsAShellWouldAndCutsALongOneBetweenCharacters) {
  std::string accents;
  for (int i = 0; i < 397; ++i) accents += "é";
  LogBuilder log;
  log.start_process({.pid = 7, .command = {"sh", "-c", "a b", "", "\xff"}}).exit();
  log.start_process({.pid = 8, .command = {"ls", accents + "é"}}).exit();
  const std::string page = exported("html", {log.file()});
  EXPECT_THAT(page, HasSubstr(R"("sh -c 'a b' '' \\x)"));
  EXPECT_THAT(page, HasSubstr("\"ls " + accents + "…\""));
}

TEST(Exports, RefuseAViewThatTheyCannotHold) {
  Query query;
  query.view = View::cpu;
  for (const char* format : {"massif", "nit", "memplot"}) {
    EXPECT_THAT([&] { from_nit(format, "# 0\n", query); }, ThrowsMessage<Error>(HasSubstr("cpu view")));
  }
}

/// How many batches the format makes the analyzer read: for a log of one batch, how many passes.
int passes_of(std::string_view format, const Path& log, const Query& query = {}) {
  LogSet logs({log});
  int starts = 0;
  logs.on_progress([&](double /*fraction*/) { ++starts; });
  formatted(format, logs, query);
  return starts;
}

TEST(Passes, AreOneForAllOfAFormatsQuestionsAndOneMoreToWriteEvents) {
  const Path log = source_path("tests/samples/version1.log");
  for (const char* format : {"text", "json", "csv", "svg", "pprof", "folded", "massif"}) {
    EXPECT_EQ(passes_of(format, log), 1) << format;
  }
  for (const char* format : {"chrome", "nit", "memplot", "packed"})
    EXPECT_EQ(passes_of(format, log), 2) << format;
}

TEST(Passes, FetchNoTimelinesForAFormatThatHasNone) {
  LogBuilder log({.chunk_bytes = 1 << 18});
  ThreadLog& main = log.start_process();
  for (uint64_t size = 1; size <= 60'000; ++size) {
    log.set_time(std::chrono::milliseconds(size));
    main.allocate(8 * size, size);
  }
  Query query;
  query.by = GroupBy::size;
  const int batches = passes_of("csv", log.file());
  for (const char* format : {"csv", "nit", "packed"})
    EXPECT_EQ(passes_of(format, log.file(), query), 2 * batches) << format;
}

TEST(Passes, OfAPageDoNotGrowWithItsViewsOrItsProcesses) {
  LogBuilder log;
  for (uint32_t pid = 1; pid <= 40; ++pid) {
    ThreadLog& main = log.start_process({.pid = pid});
    main.allocate(16, pid).record(format::Map{4096, 4096, 0}).record(format::PoolAllocation{16, 1, 0, 0});
    main.record(format::ScopeBegin{0, main.name("work"), 0}).record(format::CpuSample{0, 1000}).exit();
  }
  EXPECT_EQ(passes_of("html", log.file()), 2);
  Query one_process;
  one_process.processes = {"7"};
  EXPECT_EQ(passes_of("html", log.file(), one_process), 1);
}

}  // namespace
}  // namespace memlog::test
