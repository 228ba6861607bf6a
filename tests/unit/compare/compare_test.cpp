// Comparing two runs, and judging their growth.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compare/budget.h"
#include "compare/snapshot.h"
#include "memlog/analysis.h"
#include "support/scratch.h"

namespace memlog {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using testing::ThrowsMessage;

constexpr uint64_t mb = 1'000'000;

Snapshot::Entry row(std::string name, uint64_t peak_bytes, uint64_t allocations = 1) {
  return {std::move(name), {peak_bytes, peak_bytes, allocations, 0}, {}};
}

/// Its total is so large that no row's growth shows there.
Snapshot run_of(std::vector<Snapshot::Entry> rows, const std::string& build_id = "") {
  Snapshot snapshot;
  snapshot.total = row("", 1000 * mb, mb);
  snapshot.rows = std::move(rows);
  snapshot.modules = {{"prog", build_id}};
  return snapshot;
}

Comparison compared(const Snapshot& before, const Snapshot& after) {
  return compare(before, after, SortBy::peak, {});
}

std::vector<std::string> breaches(const Snapshot& before, const Snapshot& after) {
  return judge_growth(compared(before, after), 10).breaches;
}

TEST(Moves, ARenamedFunctionIsJudgedAgainstItsFormerSelf) {
  const Snapshot before = run_of({row("parse", mb, 1000), row("load", 5 * mb, 300)});
  const Snapshot renamed = run_of({row("read", mb, 1000), row("load", 5 * mb, 300)});
  EXPECT_THAT(breaches(before, renamed), IsEmpty());
  EXPECT_THAT(compared(before, renamed).renamed, ElementsAre(testing::Pair("parse", "read")));
  EXPECT_THAT(breaches(before, run_of({row("read", 2 * mb, 2000), row("load", 5 * mb, 300)})),
              ElementsAre(StartsWith("read grew")));
  // One row that went excuses only one that came.
  EXPECT_THAT(breaches(before, run_of({row("a", mb, 1000), row("b", mb, 1000), row("load", 5 * mb, 300)})),
              testing::SizeIs(1));
}

TEST(Moves, CodeMaySplitOffAFunctionOrJoinAnother) {
  const Snapshot whole = run_of({row("main", 3 * mb, 3000)});
  const Snapshot split = run_of({row("main", mb, 1000), row("helper", 2 * mb, 2000)});
  EXPECT_THAT(breaches(whole, split), IsEmpty());
  EXPECT_THAT(breaches(split, whole), IsEmpty());
  // Two rows that both stay are one that grew and one that shrank.
  EXPECT_THAT(breaches(split, run_of({row("main", 2 * mb, 2000), row("helper", mb, 1000)})),
              ElementsAre(StartsWith("main grew")));
}

TEST(Moves, LinesMayShiftOntoEachOthersNumbers) {
  Snapshot before = run_of({row("a.c:10", mb, 10), row("a.c:11", 4 * mb, 400)});
  Snapshot after = run_of({row("a.c:9", mb, 10), row("a.c:10", 4 * mb, 400)});
  before.by = after.by = GroupBy::line;
  EXPECT_THAT(breaches(before, after), IsEmpty());
}

TEST(Compare, ListsWhatChangedLargestFirstWithNoiseLast) {
  Snapshot::Entry churn = row("churn", mb);
  churn.figures.allocated_bytes = 50 * mb;
  const Comparison comparison = compared(
      run_of({row("same", mb), row("noise", mb), row("churn", mb), row("gone", 2 * mb), row("grown", mb)}),
      run_of({row("same", mb), row("noise", mb + 9), churn, row("new", mb), row("grown", 4 * mb)}));
  std::vector<std::string> order;
  for (const Change& change : comparison.rows)
    order.push_back(change.name + ' ' + std::string(name_of(change.presence)));
  EXPECT_THAT(order, ElementsAre("grown both", "gone removed", "new added", "churn both", "noise both"));
  EXPECT_EQ(comparison.unchanged_rows, 1U);
}

Snapshot sampled(Snapshot snapshot) {
  snapshot.certainty.is_estimate = true;
  snapshot.sample_bytes = mb / 2;
  return snapshot;
}

std::vector<std::string> sure_changes(const Snapshot& before, const Snapshot& after) {
  const Comparison comparison = compared(before, after);
  std::vector<std::string> labels;
  for (const Change* change : comparison.sure_changes())
    labels.push_back(change->name + ": " + std::string(comparison.presence_of(*change)));
  return labels;
}

TEST(Compare, ADifferenceWithinTheSamplingErrorIsNoChange) {
  const auto estimate = [](std::string name, uint64_t bytes) {
    Snapshot::Entry entry = row(std::move(name), bytes);
    entry.error = {mb, mb, 0, 0};
    return entry;
  };
  EXPECT_THAT(sure_changes(run_of({row("near", 9 * mb), row("far", 9 * mb)}),
                           sampled(run_of({estimate("near", 11 * mb), estimate("far", 20 * mb)}))),
              ElementsAre("far: "));
}

TEST(Compare, ARowThatSamplingMayHaveMissedIsNeitherGoneNorNew) {
  // Sampling misses 1 MB of small blocks one time in seven, but hardly ever 50 MB, or one block of 5 MB.
  const Snapshot exact = run_of({row("small", mb, 1000), row("large", 50 * mb, 1000), row("block", 5 * mb)});
  const Snapshot empty = sampled(run_of({}));
  EXPECT_THAT(sure_changes(exact, empty), ElementsAre("large: none sampled", "block: none sampled"));
  EXPECT_THAT(breaches(empty, exact), ElementsAre(StartsWith("large"), HasSubstr("(none sampled before)")));
  EXPECT_THAT(sure_changes(exact, run_of({})), ElementsAre("large: gone", "block: gone", "small: gone"));
}

TEST(Compare, WhatWasNotRecordedIsNotGone) {
  Snapshot before = run_of({row("a", mb), row("b", mb)});
  Snapshot after = run_of({row("b", 2 * mb)});
  after.certainty.has_gaps = true;
  EXPECT_THAT(sure_changes(before, after), ElementsAre("b: "));
  before.certainty.has_gaps = true;
  EXPECT_THAT(sure_changes(before, after), testing::UnorderedElementsAre("a: none recorded", "b: "));
  after.certainty.is_untraced = true;
  EXPECT_THAT(sure_changes(before, after), IsEmpty());
  EXPECT_THAT(compared(before, after).caveats(), ElementsAre(HasSubstr("this run the heap was not traced")));
}

TEST(Budget, SaysWhenItsFigureIsAnEstimateOrNoPeak) {
  Report report;
  report.total.usage.peak_bytes = 2048;
  report.sample_bytes = 64;
  EXPECT_THAT(judge_peak(report, 1).breaches, ElementsAre(StartsWith("the peak of ~2.00 KiB")));
  report.sample_bytes = 0;
  report.frees_unrecorded = true;
  EXPECT_THAT(judge_peak(report, 1).breaches,
              ElementsAre(StartsWith("2.00 KiB allocated, in a log that records no")));
}

TEST(Growth, MustPassBothThePercentageAndTheNoiseFloor) {
  EXPECT_THAT(breaches(run_of({row("a", mb)}), run_of({row("a", 1'100'000)})), IsEmpty());
  EXPECT_THAT(breaches(run_of({row("a", mb)}), run_of({row("a", 1'100'001)})),
              ElementsAre(StartsWith("a grew")));
  EXPECT_THAT(breaches(run_of({}), run_of({row("a", 16384, 100)})), IsEmpty());
  EXPECT_THAT(breaches(run_of({}), run_of({row("a", 16385)})), ElementsAre(HasSubstr("(new)")));
  EXPECT_THAT(breaches(run_of({row("a", 9 * mb, 9000)}), run_of({row("a", mb)})), IsEmpty());
}

TEST(Growth, IsCaughtInTheCountAlone) {
  EXPECT_THAT(breaches(run_of({row("a", mb, 1000)}), run_of({row("a", mb, 1250)})),
              ElementsAre("a grew past --max-growth 10%: allocations +25.0% (1,000 to 1,250)"));
}

TEST(Growth, IsCaughtInTheTotalAlone) {
  Snapshot after = run_of({row("a", mb)});
  after.total.figures.peak_bytes *= 2;
  EXPECT_THAT(breaches(run_of({row("a", mb)}), after), ElementsAre(StartsWith("total grew")));
}

TEST(Growth, WithinTheErrorOfSamplingIsNoise) {
  Snapshot::Entry estimate = row("a", 13 * mb);
  estimate.error = {mb, mb, 0, 0};
  EXPECT_THAT(breaches(run_of({row("a", 10 * mb)}), run_of({estimate})), IsEmpty());
  EXPECT_THAT(breaches(run_of({row("a", 8 * mb)}), run_of({estimate})), ElementsAre(StartsWith("a grew")));
}

TEST(Matching, UnnamedFunctionsThatMovedInARebuildAreUnchanged) {
  // The second function now starts where the first did.
  const Snapshot before = run_of({row("prog+0x100", mb), row("prog+0x80", 5 * mb)}, "aa");
  const Snapshot after = run_of({row("prog+0x180", mb), row("prog+0x100", 5 * mb)}, "bb");
  EXPECT_THAT(compared(before, after).rows, IsEmpty());
}

TEST(Matching, AnUnnamedFunctionThatMovedAndGrewIsCaught) {
  const Snapshot before = run_of({row("prog+0x10", 4 * mb), row("prog+0x20", 5 * mb)}, "aa");
  const Snapshot after = run_of({row("prog+0x18", 5 * mb), row("prog+0x28", 5 * mb)}, "bb");
  EXPECT_THAT(breaches(before, after), ElementsAre(HasSubstr("peak +25.0%")));
}

TEST(Matching, AddressesAreNamesWhileTheBuildIsTheSame) {
  const Snapshot before = run_of({row("prog+0x10", mb)}, "aa");
  EXPECT_THAT(breaches(before, run_of({row("prog+0x20", mb)}, "aa")),
              ElementsAre(StartsWith("prog+0x20 grew")));
}

TEST(Matching, ThreadsMeetByNameWhateverTheirIds) {
  Snapshot before = run_of({row("worker (41)", mb), row("worker (42)", 2 * mb)});
  Snapshot after = run_of({row("worker (97)", 2 * mb), row("worker (97) #2", mb)});
  before.by = after.by = GroupBy::thread;
  EXPECT_THAT(compared(before, after).rows, IsEmpty());
}

TEST(Compare, RefusesAnotherGroupingAndWarnsOfOtherFilters) {
  Snapshot other = run_of({});
  other.selection = {"--tag=a"};
  EXPECT_THAT(compared(other, run_of({})).warnings, ElementsAre(HasSubstr("--tag=a")));
  other.by = GroupBy::size;
  EXPECT_THAT([&] { compared(other, run_of({})); }, ThrowsMessage<Error>(HasSubstr("--by size")));
}

Snapshot read_text(const std::string& text) {
  const test::Scratch scratch;
  return read_baseline(scratch.write("base.log", text), {});
}

/// Lists `é` with 9 MB, and sums the rest: 2 MB, and 1 MB at any one time.
const std::string brief_json = R"({"schema": 1, "complete": true,
  "total": {"peak_bytes": 1e9, "allocated_bytes": 1e9, "allocations": 1000000, "live_bytes": 0},
  "rows": [{"name": "\u00e9", "peak_bytes": 9000000, "allocated_bytes": 9000000, "allocations": 1, "live_bytes": 0},
    {"name": "other", "peak_bytes": 1000000, "allocated_bytes": 2000000, "allocations": 2, "live_bytes": 0}]})";

TEST(Baseline, RowsThatItHasOnlyAsASumAreJudgedByThatSum) {
  const Snapshot before = read_text(brief_json);
  EXPECT_THAT(compared(before, run_of({})).warnings, ElementsAre(HasSubstr("--top 0")));
  EXPECT_THAT(breaches(before, run_of({row("é", 9 * mb), row("b", mb), row("c", mb)})), IsEmpty());
  EXPECT_THAT(breaches(before, run_of({row("b", 2 * mb)})), ElementsAre(StartsWith("b grew")));
  EXPECT_THAT(breaches(before, run_of({row("b", mb), row("c", mb), row("d", mb)})),
              ElementsAre(StartsWith("other grew")));
}

TEST(Baseline, ReadsTheSameInOtherSpellings) {
  std::string utf16 = "\xff\xfe";
  for (const char c : brief_json) utf16 += {c, '\0'};
  for (const std::string& text : {"\xef\xbb\xbf" + brief_json, "\r\n \r\n" + brief_json + "\r\n",
                                  "// Accepted in May.\n" + brief_json, utf16}) {
    const Snapshot snapshot = read_text(text);
    ASSERT_EQ(snapshot.rows.size(), 1U);
    EXPECT_EQ(snapshot.rows[0].name, "é");
    EXPECT_EQ(snapshot.rows[0].figures.peak_bytes, 9 * mb);
  }
}

TEST(Baseline, ABadOneIsRefusedWithItsNameAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {brief_json.substr(0, 60), "line 2"},
      {R"({"traceEvents": []})", "no \"schema\""},
      {R"({"schema": 2})", "its schema is 2"},
      {R"({"schema": 1, "total": {"peak_bytes": -1}})", "\"peak_bytes\" of the total"},
      {std::string(100'000, '['), "nests"},
      {"", "empty"}};
  for (const auto& [text, cause] : cases) {
    const std::string& content = text;
    EXPECT_THAT([&] { read_text(content); },
                ThrowsMessage<Error>(testing::AllOf(HasSubstr("base.log"), HasSubstr(cause))));
  }
}

}  // namespace
}  // namespace memlog
