// Spans, CPU samples, pauses and counters, from real programs to their reports.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "support/programs.h"
#include "support/tracing.h"

namespace memlog::test {
namespace {

using nlohmann::json;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

class Traced : public testing::Test {
 protected:
  Outcome trace(const std::string& source, const std::string& way, const Environment& settings,
                int status = 0) {
    const Outcome outcome = run(traced(scratch_, {compile("time/" + source), way}, settings));
    EXPECT_EQ(outcome.status, status) << outcome;
    return outcome;
  }

  json spans(const std::string& source, const std::string& way, const std::string& globs = "*",
             int status = 0) {
    trace(source, way, {{"MEMLOG_SPANS", globs}}, status);
    return report_json(scratch_, {"--view", "spans"});
  }

  json cpu(const std::string& way) {
    trace("busy.c", way, {{"MEMLOG_CPU_HZ", "1000"}});
    return report_json(scratch_, {"--view", "cpu", "--by", "function"});
  }

  Scratch scratch_;
};

/// The path, calls and allocations of each span below the processes.
std::vector<std::string> outline(const json& report) {
  std::vector<std::string> lines;
  for (const json& row : report.at("rows")) {
    if (row.at("depth") == 0) continue;
    lines.push_back(row.at("name").get<std::string>() + " x" + row.at("calls").dump() + " " +
                    row.at("allocations").dump() + (row.at("unfinished_calls") == 0 ? "" : " open"));
  }
  return lines;
}

double percent(const json& report, const std::string& name, const char* field = "running") {
  return 100 * row_named(report, name).at(field).get<double>() / report.at("samples").get<double>();
}

using Spans = Traced;

TEST_F(Spans, KnowTheirTimeAndTheirAllocations) {
  const json report = spans("scopes.cpp", "sleep");
  EXPECT_THAT(outline(report), UnorderedElementsAre("outer x1 3", "outer/inner x1 2", "after x1 3"));
  const json outer = row_named(report, "outer");
  const json inner = row_named(report, "outer/inner");
  EXPECT_EQ(outer.at("allocated_bytes"), 120);
  EXPECT_EQ(outer.at("frees"), 3);
  EXPECT_GE(inner.at("total_ms"), 20);  // A sleep is never short.
  EXPECT_NEAR(outer.at("total_ms"), outer.at("self_ms").get<double>() + inner.at("total_ms").get<double>(),
              1e-6);
  EXPECT_GT(report.at("span_cost_ns"), 0);
}

TEST_F(Spans, AreOffByDefaultAndPickedByGlobs) {
  trace("scopes.cpp", "return", {});
  EXPECT_THAT(outline(report_json(scratch_, {"--view", "spans"})), IsEmpty());
  EXPECT_THAT(outline(spans("scopes.cpp", "return", "out?r,aft*")),
              UnorderedElementsAre("outer x1 3", "after x1 3"));
  EXPECT_EQ(summarize(scratch_).row("outer/inner").allocations, 2);
}

TEST_F(Spans, HaveTheirWholePathWhenTheScopesAroundThemAreNoSpans) {
  EXPECT_THAT(outline(spans("scopes.cpp", "return", "inner")), ElementsAre("outer/inner x1 2"));
  EXPECT_THAT(outline(spans("scopes.cpp", "return", "outer/*")), ElementsAre("outer/inner x1 2"));
}

TEST_F(Spans, CloseThroughAnException) {
  // The exception object is a block too.
  EXPECT_THAT(outline(spans("scopes.cpp", "throw")),
              UnorderedElementsAre("outer x1 4", "outer/inner x1 3", "after x1 3"));
}

TEST_F(Spans, CloseThroughLongjmp) {
  EXPECT_THAT(outline(spans("scopes.cpp", "longjmp")),
              UnorderedElementsAre("outer x1 3", "outer/inner x1 2", "after x1 3"));
}

TEST_F(Spans, CloseWithTheirThread) {
  for (const char* way : {"pthread_exit", "thread_return"}) {
    SCOPED_TRACE(way);
    EXPECT_GE(row_named(spans("scopes.cpp", way), "outer/inner").at("allocations"), 2);
    EXPECT_THAT(outline(report_json(scratch_, {"--view", "spans", "--from", "between"})),
                ElementsAre("after x1 3"));
  }
}

TEST_F(Spans, OpenAtExitAreNotMarked) {
  EXPECT_THAT(outline(spans("scopes.cpp", "exit")), ElementsAre("outer x1 3", "outer/inner x1 2"));
}

TEST_F(Spans, OpenAtAKillAreMarked) {
  const json report = spans("scopes.cpp", "kill", "*", 128 + SIGKILL);
  EXPECT_THAT(outline(report), ElementsAre("outer x1 3 open", "outer/inner x1 2 open"));
  EXPECT_EQ(report.at("complete"), false);
}

TEST_F(Spans, OfAForkedChildAreItsOwn) {
  const std::string child = spans("scopes.cpp", "fork").at("processes").at(1).at("pid").dump();
  const auto lines = outline(report_json(scratch_, {"--view", "spans", "--process", child}));
  EXPECT_THAT(lines, Contains("after x1 3"));
  EXPECT_THAT(lines, Not(Contains(HasSubstr("open"))));
}

TEST_F(Spans, AHundredThousandDistinctOnesAreAllThere) {
  const json report = spans("scopes.cpp", "many");
  EXPECT_EQ(report.at("rows").size(), 100'002);
  EXPECT_EQ(row_named(report, "span99999").at("allocations"), 1);
}

TEST_F(Spans, MutualRecursionAHundredThousandDeepIsTwoRows) {
  EXPECT_THAT(outline(spans("scopes.cpp", "deep")),
              UnorderedElementsAre("ping x50000 99999", "ping/pong x50000 50000", "after x1 3"));
}

bool kernel_counts_instructions() {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_HARDWARE;
  attributes.config = PERF_COUNT_HW_INSTRUCTIONS;
  attributes.exclude_kernel = attributes.exclude_hv = 1;
  const long descriptor = syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
  return descriptor >= 0 && close(static_cast<int>(descriptor)) == 0;
}

TEST_F(Spans, HaveInstructionsOrSayWhyNot) {
  trace("scopes.cpp", "return", {{"MEMLOG_SPANS", "*"}, {"MEMLOG_INSTRUCTIONS", "1"}});
  const json report = report_json(scratch_, {"--view", "spans"});
  if (kernel_counts_instructions()) {
    EXPECT_GT(row_named(report, "outer").at("instructions"),
              row_named(report, "outer/inner").at("instructions"));
  } else {
    EXPECT_FALSE(row_named(report, "outer").contains("instructions"));
    EXPECT_THAT(report.at("warnings").dump(), HasSubstr("instruction"));
  }
}

using FunctionSpans = Traced;

TEST_F(FunctionSpans, NeedNoChangeToTheSource) {
  EXPECT_THAT(outline(spans("instrumented.c", "plain")),
              ElementsAre("main x1 5", "main/parse_list x1 5", "main/parse_list/parse_item x5 5",
                          "main/parse_list/parse_item/make_node x5 5"));
  EXPECT_THAT(summarize(scratch_).row_names(), ElementsAre("make_node"));
}

TEST_F(FunctionSpans, ArePickedByTheirNames) {
  EXPECT_THAT(outline(spans("instrumented.c", "plain", "parse_*")),
              ElementsAre("parse_list x1 5", "parse_list/parse_item x5 5"));
}

TEST_F(FunctionSpans, RecursionAHundredThousandDeepIsOneRow) {
  EXPECT_THAT(outline(spans("instrumented.c", "deep", "descend")), ElementsAre("descend x100000 1"));
}

TEST_F(FunctionSpans, CloseThroughLongjmp) {
  const auto lines = outline(spans("instrumented.c", "longjmp"));
  EXPECT_THAT(lines, Contains("main/recover/attempt/fail x1 0"));
  EXPECT_THAT(lines, Contains("main/recover/make_node x1 1"));
  EXPECT_THAT(lines, Contains("main/parse_list x1 5"));
}

using CpuSamples = Traced;

TEST_F(CpuSamples, SplitAsTheProgramSpentItsTime) {
  const json functions = cpu("split");
  EXPECT_NEAR(percent(functions, "heavy"), 75, 5);
  EXPECT_NEAR(percent(functions, "light"), 25, 5);
  EXPECT_NEAR(percent(functions, "main", "waiting"), 100, 5);
  // The program has measured its own second.
  EXPECT_NEAR(functions.at("cpu_ms"), 1000, 100);
  EXPECT_NEAR(functions.at("achieved_hz"), functions.at("samples"),
              functions.at("samples").get<double>() / 8);

  const json tags = report_json(scratch_, {"--view", "cpu"});
  EXPECT_NEAR(percent(tags, "work/most"), 75, 5);
  EXPECT_NEAR(percent(tags, "work"), 25, 5);
  EXPECT_NEAR(percent(tags, "work", "waiting"), 100, 5);
}

TEST_F(CpuSamples, InsideMallocAndTheTracerLoseNoBlockAndNoCaller) {
  const json report = cpu("malloc");
  EXPECT_GT(percent(report, "churn", "waiting"), 80);
  EXPECT_LT(percent(report, "churn"), 50);
  EXPECT_GT(percent(report, "(memlog)"), 0);
  EXPECT_GT(percent(report_json(scratch_, {"--view", "cpu"}), "churn"), 90);
  const Summary heap = summarize(scratch_, {"--by", "size"});
  EXPECT_EQ(heap.row("7777").allocations, 4'000'000);
  EXPECT_EQ(heap.row("7777").frees, 4'000'000);
  EXPECT_EQ(heap.total.unmatched_frees, 0);
  EXPECT_TRUE(heap.complete);
}

TEST_F(CpuSamples, CoverThreadsThatNeverAllocate) {
  const json report = cpu("threads");
  EXPECT_GT(percent(report, "in_thread"), 80);
  EXPECT_NEAR(report.at("cpu_ms"), 400, 100);
  EXPECT_GT(report_json(scratch_, {"--view", "cpu", "--thread", "spinner"}).at("samples"), 0);
}

TEST_F(CpuSamples, LeaveTheProgramItsSignalsAndTimers) { EXPECT_GT(percent(cpu("own_timers"), "heavy"), 80); }

TEST_F(CpuSamples, CoverC11Threads) { EXPECT_GT(percent(cpu("c11_thread"), "in_thread"), 80); }

TEST_F(CpuSamples, DoNotEndAWaitForAnySignal) { trace("busy.c", "sigwait", {{"MEMLOG_CPU_HZ", "1000"}}); }

TEST_F(CpuSamples, GoOnAfterForkAndExec) {
  const json report = cpu("fork");
  for (const char* function : {"light", "in_child", "after_exec"}) EXPECT_GT(percent(report, function), 10);
}

TEST_F(CpuSamples, DoNotKillAnUntracedProgramAfterExec) {
  EXPECT_GT(percent(cpu("exec_untraced"), "in_child"), 10);
}

TEST_F(CpuSamples, DoNotInterruptSleeps) { EXPECT_GT(cpu("sleep").at("samples"), 0); }

class Pauses : public Traced {
 protected:
  void expect_one_pause(const std::string& way, const Environment& settings) {
    trace("controlled.c", way, settings);
    const Summary report = summarize(scratch_, {"--by", "size"});
    EXPECT_THAT(report.row_names(), UnorderedElementsAre("1001", "1004"));
    EXPECT_EQ(report.total.live_bytes, 0);
    EXPECT_EQ(report.total.unmatched_frees, 0);
    EXPECT_TRUE(report.complete);
    const json pauses = report_json(scratch_).at("pauses");
    ASSERT_EQ(pauses.size(), 1);
    EXPECT_GE(pauses[0].at("to_ms").get<double>() - pauses[0].at("from_ms").get<double>(), 30);
  }
};

TEST_F(Pauses, ByCallMakeNoLeakAndNoAnomaly) { expect_one_pause("call", {}); }

TEST_F(Pauses, BySignalMakeNoLeakAndNoAnomaly) { expect_one_pause("signal", {{"MEMLOG_SIGNAL", "USR2"}}); }

TEST_F(Pauses, FromTheStartLastUntilResumed) {
  trace("controlled.c", "call", {{"MEMLOG_PAUSED", "1"}});
  const Summary report = summarize(scratch_, {"--by", "size"});
  EXPECT_THAT(report.row_names(), ElementsAre("1004"));
  EXPECT_EQ(report.total.unmatched_frees, 0);
}

TEST_F(Pauses, FromTheStartAreSwitchedByTheSignal) {
  trace("controlled.c", "signal", {{"MEMLOG_PAUSED", "1"}, {"MEMLOG_SIGNAL", "USR2"}});
  const Summary report = summarize(scratch_, {"--by", "size"});
  EXPECT_THAT(report.row_names(), UnorderedElementsAre("1002", "1003"));
  EXPECT_EQ(report.total.live_bytes, 0);
}

TEST_F(Pauses, TakeNoSignalUnlessAsked) { trace("controlled.c", "signal", {}, 128 + SIGUSR2); }

using Counters = Traced;

TEST_F(Counters, AreExactAndTheThreadsOwn) {
  EXPECT_EQ(trace("controlled.c", "counters", {}).out, "3 allocations, 2 frees, 420 bytes\n");
}

TEST_F(Counters, StayExactUnderSampling) {
  EXPECT_THAT(trace("controlled.c", "counters", {{"MEMLOG_SAMPLE", "512KiB"}}).out,
              "3 allocations, 2 frees, 420 bytes\n");
}

TEST_F(Counters, AreZeroWithoutTheTracer) {
  EXPECT_EQ(run_ok({.arguments = {compile("time/controlled.c"), "counters"}}).out,
            "0 allocations, 0 frees, 0 bytes\n");
}

using GoogleTestHeader = Traced;

TEST_F(GoogleTestHeader, PassesAndFailsUnderTheTracer) {
  const std::string out = trace("allocation_assertions.cpp", "--gtest_color=no", {}, 1).out;
  EXPECT_THAT(out, HasSubstr("[       OK ] Sample.Holds"));
  EXPECT_THAT(out, HasSubstr("[  FAILED  ] Sample.AllocatesOnce"));
  EXPECT_THAT(out, HasSubstr("allocation_assertions.cpp:16: Failure"));
  EXPECT_THAT(out, HasSubstr("std::vector<char>(48).clear() allocates at most 0"));
  EXPECT_THAT(out, HasSubstr("it allocates 1 time(s), 48 bytes"));
  EXPECT_THAT(out, HasSubstr("it allocates 3 time(s)"));
}

TEST_F(GoogleTestHeader, SkipsWithoutTheTracerAndHidesNoFailure) {
  const std::string out =
      run({.arguments = {compile("time/allocation_assertions.cpp"), "--gtest_color=no"}}).out;
  EXPECT_THAT(out, Not(HasSubstr("OK ]")));
  EXPECT_THAT(out, HasSubstr("[  SKIPPED ] 3 tests"));
  EXPECT_THAT(out, HasSubstr("[  FAILED  ] Sample.FailsLater"));
}

TEST_F(GoogleTestHeader, NeverPassesAnAllocationWhilePaused) {
  const std::string out =
      trace("allocation_assertions.cpp", "--gtest_color=no", {{"MEMLOG_PAUSED", "1"}}, 1).out;
  EXPECT_THAT(out, Not(HasSubstr("OK ] Sample.Allocates")));
}

using BenchmarkHeader = Traced;

TEST_F(BenchmarkHeader, ReportsAllocationsPerIteration) {
  const json results =
      json::parse(trace("allocating_benchmark.cpp", "--benchmark_format=json", {}).out).at("benchmarks");
  // Google Benchmark makes a few blocks of its own between Start and Stop.
  const double own = results.at(1).at("allocs_per_iter");
  EXPECT_LT(own, 1);
  EXPECT_EQ(results.at(0).at("allocs_per_iter"), 3 + own);
  EXPECT_GE(results.at(0).at("total_allocated_bytes"), 16 * 300);
}

TEST_F(BenchmarkHeader, ReportsNoFalseZeroWithoutTheTracer) {
  const Outcome outcome =
      run_ok({.arguments = {compile("time/allocating_benchmark.cpp"), "--benchmark_format=json"}});
  EXPECT_THAT(outcome.out, HasSubstr("three_blocks"));
  EXPECT_THAT(outcome.out, Not(HasSubstr("allocs_per_iter")));
  EXPECT_THAT(outcome.err, HasSubstr("Allocations will not be reported"));
}

}  // namespace
}  // namespace memlog::test
