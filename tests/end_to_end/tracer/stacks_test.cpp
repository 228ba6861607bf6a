// Stacks that are always new: exact where they are kept so, and with the same figures where they are folded.
#include <set>

#include "end_to_end/tracer/tracer_test.h"
#include "memlog/analysis.h"

namespace memlog::test {
namespace {

class Stacks : public TracerTest {
 protected:
  void trace_paths(const Arguments& arguments, const Environment& settings = {}) {
    trace(Arguments{compile("tracer/paths.c")} + arguments, settings);
  }

  Report leaf_stacks(const std::string& log = "memory.log") {
    Query query;
    query.tags = {"leaf"};
    query.stacks_per_row = Query::all_stacks;
    return Analysis({scratch / log}).report(query);
  }

  /// The size that programs/tracer/paths.c gives a block with this stack, as far as the stack shows.
  static uint64_t size_spelled_by(const Report& report, const StackUsage& stack) {
    uint64_t size_bytes = 0;
    unsigned turns = 0;
    for (const uint32_t frame : stack.frames) {
      const std::string& function = report.frames[frame].function;
      if (function == "right") size_bytes |= uint64_t{1} << turns;
      if (function == "right" || function == "left") ++turns;
    }
    return size_bytes | uint64_t{1} << turns;
  }

  void expect_every_path(unsigned turns, uint64_t times) {
    const Report report = leaf_stacks();
    EXPECT_TRUE(report.complete);
    ASSERT_EQ(report.rows.at(0).stacks.size(), size_t{1} << turns);
    for (const StackUsage& stack : report.rows[0].stacks) {
      ASSERT_FALSE(stack.folded);
      ASSERT_EQ(stack.usage.allocations, times);
      ASSERT_EQ(stack.usage.allocated_bytes, times * size_spelled_by(report, stack));
    }
  }

  /// Every row's figures, under each kind of question that looks at stacks.
  std::string answers() {
    scratch.write("known.supp", "leak:^work$\n");
    scratch.write("turn.supp", "leak:^right$\n");
    const std::vector<Arguments> questions = {
        {},
        {"--by", "line", "--rule", "skip=leaf"},
        {"--rule", "{function}=left", "--rule", "{function}=right"},
        {"--rule", "padded=pad"},
        {"--rule", "whole=work", "--rule", "skip=leaf"},
        {"--rule", "skip=leaf", "--rule", "skip=turn", "--rule", "skip=right"},
        {"--view", "leaks", "--suppressions", "known.supp"},
        {"--view", "leaks", "--suppressions", "turn.supp"}};
    std::ostringstream all;
    for (const Arguments& question : questions) {
      for (const Figures& row : summarize(scratch, question).rows) {
        all << row.name << ' ' << row.allocations << ' ' << row.allocated_bytes << ' ' << row.peak_bytes
            << ' ' << row.bytes_at_peak << ' ' << row.live_bytes << '\n';
      }
      all << '\n';
    }
    return all.str();
  }
};

TEST_F(Stacks, AreExactWhenThreadsDefineThemForEachOther) {
  trace_paths({"8", "12", "1"});
  expect_every_path(12, 8);
}

TEST_F(Stacks, AreExactInAForkedChild) {
  trace_paths({"2", "12", "1", "fork"});
  expect_every_path(12, 4);
}

TEST_F(Stacks, AreExactWhenTheyShareFramesBeyondTheCut) {
  trace_paths({"2", "13", "500"}, {{"MEMLOG_DEPTH", "40"}, {"MEMLOG_FOLD", "0"}});
  expect_every_path(13, 2);
  const Report report = leaf_stacks();
  for (const StackUsage& stack : report.rows.at(0).stacks) ASSERT_EQ(stack.frames.size(), 40U);
  EXPECT_LT(log_bytes(), 40 << 13) << "most stacks should take a few frames, and not all 40";
}

TEST_F(Stacks, StayExactWithoutFoldingThoughTheTracerForgetsThem) {
  trace_paths({"2", "18", "1"}, {{"MEMLOG_FOLD", "0"}});
  expect_every_path(18, 2);
}

TEST_F(Stacks, ThatAreEqualUpToTheCutAreOne) {
  // Each process meets them first below other frames.
  const std::string paths = compile("tracer/paths.c");
  trace({"sh", "-c", paths + " 1 13 1; " + paths + " 1 12 9"}, {{"MEMLOG_DEPTH", "8"}, {"MEMLOG_FOLD", "0"}});
  const Report report = leaf_stacks();
  ASSERT_EQ(report.rows.at(0).stacks.size(), 8U);
  for (const StackUsage& stack : report.rows[0].stacks) EXPECT_EQ(stack.usage.allocations, 1024 + 512U);
}

TEST_F(Stacks, AreFoldedUnaskedOnceTheyAreMany) {
  trace_paths({"1", "17", "1"});
  const Report report = leaf_stacks();
  EXPECT_EQ(report.total.usage.allocations, 1U << 17);
  EXPECT_LT(report.rows.at(0).stacks.size(), 20'000U);
  EXPECT_TRUE(std::ranges::any_of(report.rows[0].stacks, &StackUsage::folded));
}

TEST_F(Stacks, ShowEachAddressOnceWhenFoldedAndSayWhichRepeat) {
  trace_paths({"1", "10", "5"}, {{"MEMLOG_FOLD", "1"}});
  run_ok(report_command(scratch, {"-o", "memory.packed"}));
  for (const char* log : {"memory.log", "memory.packed"}) {
    const Report report = leaf_stacks(log);
    // Only left, only right, or both: either comes first, and one or both repeat.
    ASSERT_EQ(report.rows.at(0).stacks.size(), 2 + 2 * 3U) << log;
    for (const StackUsage& stack : report.rows[0].stacks) {
      EXPECT_TRUE(stack.folded);
      std::set<uint64_t> offsets;
      std::set<std::string> repeated;
      for (const uint32_t index : stack.frames) {
        const Frame& frame = report.frames[index];
        EXPECT_TRUE(frame.inlined || offsets.insert(frame.offset).second) << frame.function;
        if (frame.folded) repeated.insert(frame.function);
      }
      EXPECT_THAT(repeated, testing::IsSupersetOf({"pad", "turn"}));
      EXPECT_THAT(repeated, testing::IsSubsetOf({"pad", "turn", "left", "right"}));
    }
  }
}

class StacksOfDepth : public Stacks, public testing::WithParamInterface<const char*> {};

TEST_P(StacksOfDepth, GiveTheSameFiguresFoldedOrNot) {
  trace_paths({"1", "13", "3"}, {{"MEMLOG_DEPTH", GetParam()}, {"MEMLOG_FOLD", "0"}});
  const std::string exact = answers();
  EXPECT_THAT(exact, HasSubstr("right 4096 "));
  trace_paths({"1", "13", "3"}, {{"MEMLOG_DEPTH", GetParam()}, {"MEMLOG_FOLD", "1"}});
  EXPECT_EQ(answers(), exact);
}

TEST_P(StacksOfDepth, EqualLibgccsFoldedOrNot) {
  for (const char* folding : {"0", "1"}) {
    const Outcome outcome = run_ok(traced(scratch, {compile("tracer/paths.c"), "2", "13", "20"},
                                          {{"LD_PRELOAD", build_path("libmemlog-check.so")},
                                           {"MEMLOG_DEPTH", GetParam()},
                                           {"MEMLOG_FOLD", folding}}));
    EXPECT_THAT(outcome.err, testing::ContainsRegex("checked 163[0-9][0-9] stacks"));
  }
}

// The paths have 33 frames or more, so these cut them in the turns, in the padding, and not at all.
INSTANTIATE_TEST_SUITE_P(, StacksOfDepth, testing::Values("9", "30", "128"));

TEST_F(Stacks, DoNotDependOnMemoryPastTheirTopsThatGoesAway) {
  // Few stacks are remembered, and many are resumed.
  for (const char* turns : {"0", "12"}) {
    for (const char* change : {"neighbour", "shorter"}) {
      trace({compile("tracer/switched_stacks.c"), turns, change});
      const int runs = change == std::string("shorter") ? 9 : 2;
      EXPECT_EQ(summarize(scratch).row("branch").allocations, runs * std::max(64, 1 << std::stoi(turns)));
    }
  }
}

TEST_F(Stacks, ForgetAnUnloadedModuleThatWasOnlyEverBeyondTheCut) {
  const auto plugin = [](const std::string& frame_bytes) {
    return compile_plugin("tracer/distant_plugin.c",
                          {"-DFRAME_BYTES=" + frame_bytes, "-Wl,-Ttext-segment=0x200000000"});
  };
  const Outcome outcome =
      run_ok(traced(scratch, {compile("tracer/distant_plugin.c"), plugin("256"), plugin("320")},
                    {{"LD_PRELOAD", build_path("libmemlog-check.so")}, {"MEMLOG_DEPTH", "20"}}));
  EXPECT_THAT(outcome.err, testing::ContainsRegex("checked 82[0-9][0-9] stacks"));
}

TEST_F(Stacks, KnowTheAllocationFunctionForSuppressions) {
  scratch.write("prog.cpp", R"(#include <cstdlib>
    void* (*volatile through)(size_t) = malloc;
    void* volatile kept;
    [[gnu::noinline]] void call(size_t size) { kept = through(size); }
    int main() {
      kept = new char[1], kept = new short, kept = calloc(1, 4);
      for (volatile int i = 0; i < 2; i = i + 1) call(8 << i), through = valloc;
    })");
  trace({compile(scratch / "prog.cpp")});
  run_ok(report_command(scratch, {"-o", "memory.packed"}));
  const std::vector<std::pair<std::string, int64_t>> suppressed_bytes = {
      {"operator new", 1 + 2},     {"operator new[]", 1}, {"operator new(unsigned long)", 2},
      {"__interceptor_calloc", 4}, {"^malloc$", 8},       {"valloc", 16}};
  for (const auto& [pattern, bytes] : suppressed_bytes) {
    scratch.write("known.supp", "leak:" + pattern);
    for (const char* log : {"memory.log", "memory.packed"}) {
      EXPECT_EQ(summarize(scratch, {log, "--view", "leaks", "--suppressions", "known.supp"}).total.live_bytes,
                31 - bytes)
          << pattern;
    }
  }
}

TEST_F(Stacks, GiveUntaggedPoolObjectsToTheirMakers) {
  scratch.write("prog.c", R"(#include <memlog.h>
    static char arena[64];
    __attribute__((noinline)) void make_node(void) { memlog_pool_alloc(arena, 24, NULL); }
    __attribute__((noinline)) void make_edge(void) { memlog_pool_alloc(arena + 32, 16, NULL); }
    int main(void) { make_node(), make_edge(); })");
  for (const char* level : {"-O0", "-O2"}) {
    trace({compile(scratch / "prog.c", {level})});
    EXPECT_THAT(summarize(scratch, {"--view", "pools"}).row_names(), ElementsAre("make_node", "make_edge"));
  }
}

}  // namespace
}  // namespace memlog::test
