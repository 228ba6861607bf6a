// The text report, of logs whose truth is stated here.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "output/text_width.h"
#include "support/formatting.h"
#include "support/log_builder.h"
#include "support/scratch.h"

namespace memlog {
namespace {

using namespace std::chrono_literals;
using test::LogBuilder;
using test::ThreadLog;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr uint64_t kib = 1024;
constexpr uint64_t mib = kib * kib;

std::string text_of(const std::filesystem::path& log, const Query& query = {},
                    const Terminal& terminal = {}) {
  return test::formatted("text", log, query, terminal);
}

std::string text_of(LogBuilder& log, const Query& query = {}, const Terminal& terminal = {}) {
  return text_of(log.file(), query, terminal);
}

Query query_for(View view) {
  Query query;
  query.view = view;
  return query;
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

std::string line_with(const std::string& text, const std::string& part) {
  for (const std::string& line : lines_of(text)) {
    if (line.find(part) != std::string::npos) return line;
  }
  ADD_FAILURE() << "no line has " << part << ":\n" << text;
  return "";
}

int column_of(const std::string& line, const std::string& part) {
  return width_of(line.substr(0, line.find(part)));
}

/// `cache` holds 3 MiB from the start; `parser` holds 1 MiB from 400 to 600 ms; the run lasts 1 s.
ThreadLog& two_tags(LogBuilder& log) {
  ThreadLog& main = log.start_process({.command = {"./prog", "two words"}});
  main.scope("cache").allocate(0x1000000, 3 * mib);
  log.set_time(400ms);
  main.scope("parser").allocate(0x2000000, mib);
  log.set_time(600ms);
  main.free(0x2000000);
  log.set_time(1000ms);
  return main;
}

TEST(Text, GivesTheCommandTheTotalsAndEachTag) {
  LogBuilder log;
  two_tags(log).exit();
  const std::string text = text_of(log);
  EXPECT_EQ(lines_of(text)[0], "./prog 'two words'");
  EXPECT_THAT(text, HasSubstr("ran 1.00 s"));
  EXPECT_THAT(text, HasSubstr("heap 4.00 MiB at 400 ms"));
  EXPECT_THAT(text, ContainsRegex("allocated +4.00 MiB in 2 blocks"));
  EXPECT_THAT(text, ContainsRegex("never freed +3.00 MiB in 1 block\n"));
  EXPECT_THAT(text, ContainsRegex("\ncache +3.00 MiB +75% +3.00 MiB +1 +3.00 MiB +(▇)+\n"));
  EXPECT_THAT(text, ContainsRegex("\nparser +1.00 MiB +25% +1.00 MiB +1 +0 B {10,}(▇)+\n"));
  EXPECT_THAT(text, Not(HasSubstr("spike")));
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
}

TEST(Text, DrawsThePeakWhereItWasInTime) {
  LogBuilder log;
  two_tags(log).exit();
  const std::string top = line_with(text_of(log, {}, {.columns = 110}), "4.00 MiB ┤");
  // The plot has the 100 columns after the axis.
  EXPECT_NEAR(column_of(top, "█"), 10 + 40, 1);
  EXPECT_NEAR(width_of(top), 10 + 60, 1);
}

TEST(Text, ShowsASpikeThatNoStepEndsIn) {
  LogBuilder log;
  two_tags(log).scope("burst").allocate(0x9000000, 90 * mib).free(0x9000000).exit();
  const std::string text = text_of(log);
  EXPECT_THAT(line_with(text, "93.0 MiB ┤"), HasSubstr("░"));
  EXPECT_THAT(text, HasSubstr("brief spike"));
  EXPECT_THAT(line_with(text, "burst"), HasSubstr("too brief"));
}

TEST(Text, DrawsAShortRunAlongItsEventsWithItsMarks) {
  LogBuilder log;
  ThreadLog& main = log.start_process();
  for (uint64_t i = 1; i <= 100; ++i) main.allocate(i << 12, kib);
  main.mark("full");
  for (uint64_t i = 1; i <= 100; ++i) main.free(i << 12);
  main.exit();
  const std::string text = text_of(log, {}, {.columns = 110});
  EXPECT_THAT(text, HasSubstr("events"));
  EXPECT_NEAR(column_of(line_with(text, "└"), "1"), 10 + 50, 1);
  EXPECT_NEAR(column_of(line_with(text, "100 KiB ┤"), "█"), 10 + 50, 2);
}

TEST(Text, PutsMarksAndPausesOnTheAxis) {
  LogBuilder log;
  ThreadLog& main = two_tags(log).mark("cache warmed").record(format::Recording{0});
  log.set_time(1500ms);
  main.record(format::Recording{1});
  log.set_time(2000ms);
  main.exit();
  const std::string text = text_of(log, {}, {.columns = 110});
  EXPECT_NEAR(column_of(line_with(text, "└"), "1╍"), 10 + 50, 1);
  EXPECT_THAT(text, HasSubstr("1 cache warmed (1.00 s)"));
  EXPECT_THAT(text, HasSubstr("paused from 1.00 s to 1.50 s"));
}

/// Something for every section, with names that are hard to fit.
void crowd(LogBuilder& log) {
  ThreadLog& main = two_tags(log);
  uint64_t address = 0x10000000;
  for (const std::string& tag :
       {std::string("日本語のとても長いタグの名前がここに入ります"), std::string(900, 'x'),
        std::string("Index<std::map<std::string, std::vector<int>>>::insert_or_assign"),
        std::string("\x1b[2J\xff\n")}) {
    main.scope(tag).allocate(address += mib, mib).mark(tag);
    main.record(format::PoolAllocation{address, 64, 0, main.name(tag)});
    log.start_process(
        {.pid = static_cast<uint32_t>(address / mib), .parent_pid = 100, .command = {tag, tag}});
  }
}

TEST(Text, FitsEveryWidthInEveryView) {
  LogBuilder log;
  crowd(log);
  for (const View view : {View::heap, View::leaks, View::spans, View::cpu}) {
    for (const int columns : {20, 21, 33, 40, 59, 80, 132}) {
      for (const bool fancy : {false, true}) {
        const Terminal terminal{.columns = columns, .colour = fancy, .unicode = fancy};
        for (const std::string& line : lines_of(text_of(log, query_for(view), terminal))) {
          EXPECT_LE(width_of(line), columns) << line;
        }
      }
    }
  }
}

TEST(Text, KeepsColumnsInLineAfterWideCharacters) {
  LogBuilder log;
  crowd(log);
  const std::string text = text_of(log);
  const std::string table = text.substr(text.find("\ntag "));
  EXPECT_EQ(column_of(line_with(table, "日本語"), "1.00 MiB"),
            column_of(line_with(table, "parser"), "1.00 MiB"));
}

TEST(Text, IsPlainAsciiWhereTheLocaleIsNotUtf8) {
  LogBuilder log;
  crowd(log);
  for (const char c : text_of(log, {}, {.unicode = false}))
    ASSERT_TRUE(c == '\n' || (c >= ' ' && c <= '~')) << +c;
}

TEST(Text, TenTagsFitOneScreen) {
  LogBuilder log;
  ThreadLog& main = two_tags(log);
  for (uint64_t i = 1; i <= 30; ++i) main.scope("tag" + std::to_string(i)).allocate(i << 12, i);
  main.exit();
  const std::string text = text_of(log, {}, {.columns = 80, .lines = 24});
  EXPECT_LE(lines_of(text).size(), 24U) << text;
  EXPECT_THAT(text, HasSubstr("other (22)"));
}

TEST(Text, ShowsPoolsWheneverTheLogHasAny) {
  LogBuilder log;
  ThreadLog& main = two_tags(log);
  EXPECT_THAT(text_of(log), Not(HasSubstr("pools")));
  main.record(format::PoolAllocation{0x1000000, 2 * kib, 0, main.name("Node")});
  EXPECT_THAT(text_of(log), ContainsRegex("pools.*\nNode +2.00 KiB +100%"));
}

TEST(Text, PointsToTheMappedViewWhenThatIsWhereTheMemoryIs) {
  LogBuilder log;
  ThreadLog& main = two_tags(log).record(format::Map{0x70000000, 2 * mib, 0});
  EXPECT_THAT(text_of(log), Not(HasSubstr("--view mapped")));
  main.record(format::Map{0x80000000, 98 * mib, 0});
  main.record(format::Rss{110 * mib});
  EXPECT_THAT(text_of(log), HasSubstr("mapped 100 MiB"));
  EXPECT_THAT(text_of(log), HasSubstr("--view mapped"));
}

TEST(Text, SaysThatAHeapWasNotTracedRatherThanZero) {
  LogBuilder log;
  log.start_process().record(format::Notice{1, "it defines its own malloc"}).exit();
  for (const View view : {View::heap, View::leaks}) {
    const std::string text = text_of(log, query_for(view));
    EXPECT_THAT(text, HasSubstr("not traced"));
    EXPECT_THAT(text, HasSubstr("its own malloc"));
    EXPECT_THAT(text, Not(HasSubstr("0 B")));
  }
}

TEST(Text, ASampledZeroIsNoneSampled) {
  LogBuilder log;
  log.header().sample_bytes = 512 * kib;
  ThreadLog& main = log.start_process();
  EXPECT_THAT(text_of(log), ContainsRegex("heap none sampled.*allocated +none sampled"));
  main.scope("brief").allocate(0x1000, 16).free(0x1000).exit();
  EXPECT_THAT(line_with(text_of(log), "brief  "), HasSubstr("none sampled"));
  for (const View view : {View::heap, View::leaks}) {
    EXPECT_THAT(text_of(log, query_for(view)), ContainsRegex("never freed +none sampled"));
    EXPECT_THAT(text_of(log, query_for(view)), Not(ContainsRegex("[ ~]0 B")));
  }
}

TEST(Text, WhatARunHeldWhenItsLogStoppedIsNoLeak) {
  LogBuilder log;
  two_tags(log);
  for (const View view : {View::heap, View::leaks}) {
    const std::string text = text_of(log, query_for(view));
    EXPECT_THAT(text, ContainsRegex("ran at least .*end unknown.*live at end +3.00 MiB"));
    EXPECT_THAT(text, Not(HasSubstr("never freed")));
  }
}

TEST(Text, APeakWithoutAnUntracedProgramIsOnlyWhatWasRecorded) {
  LogBuilder log;
  two_tags(log).record(format::Exec{200, "/bin/static"}).exit();
  EXPECT_THAT(text_of(log), ContainsRegex("recorded heap 4.00 MiB.*/bin/static.* untraced"));
}

TEST(Text, AFilterThatKeepsNothingIsNotAnEmptyHeap) {
  LogBuilder log;
  two_tags(log).exit();
  Query query;
  query.tags = {"nothing"};
  EXPECT_THAT(text_of(log, query), ContainsRegex("allocated +none within the filters"));
}

TEST(Text, APausedRunIsNotCalledEmptyEvenInALaterWindow) {
  LogBuilder log;
  ThreadLog& main = log.start_process().record(format::Recording{0});
  log.set_time(100ms);
  main.record(format::Recording{1});
  log.set_time(500ms);
  main.exit();
  Query later;
  later.from = Duration(200ms);
  for (const Query& query : {Query{}, later, query_for(View::leaks), query_for(View::mapped)}) {
    const std::string text = text_of(log, query);
    EXPECT_THAT(text, HasSubstr("none recorded"));
    EXPECT_THAT(text, HasSubstr("Recording was paused"));
    EXPECT_THAT(text, Not(HasSubstr("0 B")));
  }
}

TEST(Text, ANitLogWithoutFreesHasNoPeakAndNoLeaks) {
  const test::Scratch scratch;
  const std::string allocations = "# 0\n+\t100\tArray\n# 10\n+\t300\tString\n# 20\n";
  const auto without_frees = scratch.write("a", allocations);
  const std::string text = text_of(without_frees);
  EXPECT_THAT(text, ContainsRegex("allocated so far.*\nString +300 B +75% +1 "));
  EXPECT_THAT(text, Not(ContainsRegex("peak|never freed")));
  EXPECT_THAT(text_of(without_frees, query_for(View::leaks)), ContainsRegex("leaks +unknown"));
  EXPECT_THAT(text_of(without_frees, query_for(View::leaks)), Not(HasSubstr("String")));

  Query before_the_free;
  before_the_free.to = Duration(5ms);
  EXPECT_THAT(text_of(scratch.write("b", allocations + "-\t100\tArray\n"), before_the_free),
              ContainsRegex("peak +heap 100 B"));
}

TEST(Text, LabelsEstimatesAndGivesTheirError) {
  LogBuilder log;
  log.header().sample_bytes = 512 * kib;
  ThreadLog& main = log.start_process().scope("small");
  for (uint64_t i = 1; i <= 100; ++i) main.allocate(i << 12, 16);
  // A hundred samples stand for 50 MiB, give or take a tenth.
  const std::string text = text_of(log);
  EXPECT_THAT(text, HasSubstr("heap ~50.0 MiB ±10%"));
  EXPECT_THAT(text, ContainsRegex("\nsmall +~50.0 MiB +±10%"));
  EXPECT_THAT(text, HasSubstr("estimates"));
}

TEST(Text, TheLeaksViewGivesAgesAndSinglesOutSteadyGrowth) {
  LogBuilder log;
  ThreadLog& main = log.start_process();
  main.scope("table").allocate(0x1000000, mib);
  for (uint64_t i = 1; i <= 200; ++i) {
    log.set_time(i * 10ms);
    main.scope("drip").allocate(i << 12, kib);
  }
  main.exit();
  const std::string text = text_of(log, query_for(View::leaks));
  EXPECT_THAT(text, HasSubstr("is not \"unreachable\""));
  EXPECT_THAT(text, ContainsRegex("\ntable +1.00 MiB +84% +1 +2.00 s +2.00 s"));
  EXPECT_EQ(line_with(text, "growing steadily"), "growing steadily: drip");
}

TEST(Text, ShowsEachProgramUnderItsParent) {
  LogBuilder log;
  ThreadLog& make = log.start_process({.pid = 10, .command = {"/usr/bin/make", "all"}});
  log.start_process({.pid = 11, .parent_pid = 10, .forked = true, .command = {"make"}})
      .record(format::Exec{11, "cc"});
  ThreadLog& driver = log.start_process({.pid = 11, .parent_pid = 10, .command = {"cc", "a.c"}});
  log.start_process({.pid = 12, .parent_pid = 11, .command = {"cc1"}}).allocate(0x1000, 2 * mib).exit();
  driver.exit();
  log.start_process({.pid = 13, .parent_pid = 10, .command = {"ld"}});
  make.exit();
  EXPECT_THAT(text_of(log),
              ContainsRegex("\nmake all +10 [^\n]*\n├ cc a.c +11 [^\n]*\n│ └ cc1 +12 +2.00 MiB[^\n]*\n"
                            "└ ld +13 [^\n]*unknown\n"));
}

TEST(Text, FoldsAHugeTreeButKeepsItsHeaviestProcess) {
  LogBuilder log;
  log.start_process({.pid = 1, .parent_pid = 0, .command = {"sh"}}).exit();
  for (uint32_t pid = 2; pid < 502; ++pid) {
    log.start_process({.pid = pid, .command = {"twin"}}).allocate(0x1000, kib).exit();
  }
  for (uint32_t pid = 1000; pid < 1500; ++pid) {
    ThreadLog& link =
        log.start_process({.pid = pid, .parent_pid = pid == 1000 ? 1 : pid - 1, .command = {"link"}});
    link.allocate(0x1000, pid == 1400 ? mib : 1).exit();
  }
  const std::string text = text_of(log);
  EXPECT_LE(lines_of(text).size(), 40U);
  EXPECT_THAT(text, HasSubstr("twin (500 times)"));
  EXPECT_THAT(text, ContainsRegex("link +1400 +1.00 MiB"));
  EXPECT_THAT(text, HasSubstr("494 smaller processes"));
}

TEST(Text, TheSpansViewIsATreeWithSelfFiguresAndTheCostOfASpan) {
  LogBuilder log;
  ThreadLog& main = log.start_process().record(format::Profiling{"*", 45, 0, 0});
  main.record(format::ScopeBegin{0, main.name("outer"), 0}).allocate(0x1000, kib);
  log.set_time(100ms);
  main.record(format::ScopeBegin{0, main.name("inner"), 0}).allocate(0x2000, 2 * kib);
  log.set_time(400ms);
  main.record(format::SpanEnd{0, 0});
  const std::string text = text_of(log, query_for(View::spans));
  EXPECT_THAT(text, ContainsRegex(
                        "\n  outer \\* +1 +400 ms +100 ms +3.00 KiB +1.00 KiB +2 +1\n    inner +1 +300 ms"));
  EXPECT_THAT(text, HasSubstr("* unfinished"));
  EXPECT_THAT(text, HasSubstr("45 ns"));
  EXPECT_THAT(text, Not(HasSubstr("instructions")));
}

TEST(Text, TheCpuViewGivesTheRateAchievedThenRunningAndWaiting) {
  LogBuilder log;
  ThreadLog& main = log.start_process().record(format::Profiling{"", 0, 0, 1000});
  for (int i = 0; i < 100; ++i)
    main.scope(i < 75 ? "solve" : "print").record(format::CpuSample{0, 4'000'000});
  EXPECT_THAT(
      text_of(log, query_for(View::cpu)),
      ContainsRegex("100 samples in 400 ms.*250 Hz achieved, 1000 Hz asked for.*Running.*\nsolve +75% +75 .*"
                    "\nprint +25% .*Waiting.*\nsolve +75%"));
}

TEST(Text, AViewThatWasNotRecordedNamesItsSetting) {
  LogBuilder log;
  two_tags(log).exit();
  EXPECT_THAT(text_of(log, query_for(View::spans)), HasSubstr("MEMLOG_SPANS"));
  EXPECT_THAT(text_of(log, query_for(View::cpu)), HasSubstr("MEMLOG_CPU_HZ"));
}

TEST(PeakOfOther, IsMarkedAsALowerBoundOnlyWhereALongSecondPassWasSkipped) {
  Query query;
  query.top = 1;
  for (const int churn : {10, 600'000}) {
    LogBuilder log({.chunk_bytes = 256 * kib});
    ThreadLog& main = log.start_process();
    main.scope("early").allocate(8, 500).free(8).scope("a").allocate(8, 10).scope("b");
    for (int i = 0; i < churn; ++i) main.allocate(16, 1).free(16);
    main.scope("late").allocate(16, 4000).exit();
    const std::string line = line_with(text_of(log, query), "other (3)");
    EXPECT_THAT(line, HasSubstr(churn == 10 ? " 500 B" : " ≥500 B"));
  }
}

}  // namespace
}  // namespace memlog
