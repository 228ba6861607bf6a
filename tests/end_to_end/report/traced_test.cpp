// The regression gate, stacks and --follow, on programs that really run.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "support/programs.h"
#include "support/tracing.h"

namespace memlog::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

class Gate : public testing::Test {
 protected:
  /// Keeps the run as a log, and as a JSON report with the usual ten rows.
  void record_baseline(const Arguments& command) {
    run_ok(traced(scratch, command, {{"MEMLOG_FILE", "base.log"}}));
    run_ok(report_command(scratch, {"base.log", "-o", "base.json"}));
  }

  Outcome judge(const Arguments& command, const std::string& baseline) {
    run_ok(traced(scratch, command));
    return run(report_command(scratch, {"--baseline", baseline, "--max-growth", "10%"}));
  }

  /// Builds the program under one name, as a rebuild would.
  std::string build(const Arguments& flags) {
    const Path program = scratch / "phases";
    std::filesystem::remove(program);
    std::filesystem::copy(compile("report/phases.c", flags), program);
    return program;
  }

  Scratch scratch;
};

TEST_F(Gate, AnUnchangedProgramPassesTwentyTimesOfTwenty) {
  // Python's addresses and hashes differ in every run.
  const Arguments python{"env", "PYTHONMALLOC=malloc",          "/usr/bin/python3", "-S",
                         "-c",  "{str(i) for i in range(5000)}"};
  record_baseline(python);
  for (int i = 0; i < 20; ++i) {
    const Outcome outcome = judge(python, "base.json");
    ASSERT_EQ(outcome.status, 0) << outcome;
  }
}

TEST_F(Gate, OneTagGrownByAQuarterBelowThePeakAndBelowTheTopTenFails) {
  const std::string program = build({});
  record_baseline({program, "200000"});
  for (const char* baseline : {"base.log", "base.json"}) {
    const Outcome outcome = judge({program, "250000"}, baseline);
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.err,
                StartsWith("memlog-report: small_index grew past --max-growth 10%: peak +25.0%"));
    EXPECT_THAT(outcome.out, ContainsRegex("\nsmall_index +\\+48.8 KiB \\(\\+25%\\)"));
    EXPECT_THAT(outcome.out + outcome.err, Not(HasSubstr("large_")));
  }
}

TEST_F(Gate, AStrippedProgramMayBeRebuiltButNotGrow) {
  record_baseline({build({"-s"})});
  const std::string program = build({"-s", "-DPADDING"});
  const Outcome unchanged = judge({program}, "base.json");
  EXPECT_EQ(unchanged.status, 0) << unchanged;
  EXPECT_THAT(unchanged.out, HasSubstr("No tag changed."));
  const Outcome grown = judge({program, "250000"}, "base.json");
  EXPECT_EQ(grown.status, 1);
  EXPECT_THAT(grown.err, ContainsRegex("phases\\+0x[0-9a-f]+ grew past --max-growth 10%: peak \\+25.0%"));
}

TEST_F(Gate, TheRuntimesOwnBlocksAreNoLeak) {
  run_ok(traced(scratch, {"getconf", "PAGESIZE"}));
  ASSERT_GT(summarize(scratch).total.live_bytes, 0);
  const Outcome outcome = run(report_command(scratch, {"--max-leaked", "0"}));
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST(Stacks, GiveEachFramesFileAndLine) {
  const Scratch scratch;
  run_ok(traced(scratch, {compile("report/phases.c")}));
  EXPECT_THAT(run_ok(report_command(scratch, {"--stacks", "--tag", "small_index"})).out,
              ContainsRegex("\n    small_index  [^ ]*phases.c:19\n    main  [^ ]*phases.c:23\n"));
  EXPECT_THAT(run_ok(report_command(scratch, {"--stacks", "--format", "json"})).out,
              ContainsRegex(R"("frames":\[\{"function":"large_12","file":"[^"]*phases.c","line":18,)"));
}

TEST(Follow, WaitsForTheLogShowsItGrowAndEndsWithTheRun) {
  const Scratch scratch;
  Background text(report_command(scratch, {"--follow"}));
  Background csv(report_command(scratch, {"--follow", "--format", "csv", "--max-peak", "1M"}));
  text.wait_until([&] { return text.err_so_far().find("waiting for memory.log") != std::string::npos; });
  Background program(traced(scratch, {compile("report/on_request.c")}));
  text.wait_for_output("live now     1.00 MiB");
  program.send(SIGUSR1);
  text.wait_for_output("live now     2.00 MiB");
  text.wait_for_output("2 objects");
  EXPECT_EQ(csv.out_so_far(), "");
  program.stop(SIGTERM);

  const Outcome shown = text.wait();
  EXPECT_EQ(shown.status, 0);
  EXPECT_THAT(shown.out, HasSubstr("never freed  2.00 MiB"));
  EXPECT_THAT(shown.out, Not(HasSubstr("\x1b")));
  const Outcome table = csv.wait();
  EXPECT_EQ(table.status, 1);
  EXPECT_THAT(table.out, testing::EndsWith(",requests,2097152\n"));
}

TEST(Follow, StaysWithANitLogWhileItGrows) {
  const Scratch scratch;
  Background writer({{"sh", "-c", R"(while printf '+\t8\tfirst\n' && [ ! -e go ]; do sleep 0.1; done >a.nit
                                     printf '+\t8\tlast\n' >>a.nit)"},
                     scratch.path()});
  Background report(report_command(scratch, {"--follow", "a.nit"}));
  report.wait_for_output("first");
  scratch.write("go", "");
  EXPECT_THAT(report.wait().out, HasSubstr("last"));
}

TEST(Follow, GivesTheTerminalBackWhenASignalEndsIt) {
  const Scratch scratch;
  Background program(traced(scratch, {compile("report/on_request.c")}));
  scratch.write("follow.sh",
                R"(stty -g >before; sh -c 'echo $$ >pid; exec "$REPORT" --follow'; stty -g >after)");
  Background terminal({{"script", "-qec", "sh follow.sh", "/dev/null"},
                       scratch.path(),
                       {{"REPORT", build_path("memlog-report")}, {"TERM", "xterm"}}});
  terminal.wait_for_output("q stops");
  kill(std::stoi(read_file(scratch / "pid")), SIGTERM);
  EXPECT_THAT(terminal.wait().out, ContainsRegex("\x1b\\[\\?1049h.*requests.*\x1b\\[\\?25h\x1b\\[\\?1049l"));
  EXPECT_EQ(read_file(scratch / "after"), read_file(scratch / "before"));
}

/// What each format that has stacks makes of a recursive program, with its messages.
std::map<std::string, std::string> recursion_in_every_format(const Scratch& scratch, const char* fold) {
  run_ok(traced(scratch, {compile("page/many_stacks.c", {"-O0", "-fno-builtin"}), "3"},
                {{"MEMLOG_FOLD", fold}}));
  std::map<std::string, std::string> outputs;
  for (const char* format : {"text", "json", "folded", "massif"}) {
    const Outcome outcome = run_ok(report_command(scratch, {"--format", format, "--stacks"}));
    outputs[format] = outcome.out + outcome.err;
  }
  run_ok(report_command(scratch, {"-o", "heap.pb.gz"}));
  outputs["pprof"] = run_ok({.arguments = {"gzip", "-dc", "heap.pb.gz"}, .folder = scratch.path()}).out;
  return outputs;
}

TEST(FoldedStacks, SaySoInEveryFormatAndAreExplainedOnce) {
  const Scratch scratch;
  auto outputs = recursion_in_every_format(scratch, "1");
  EXPECT_THAT(outputs["text"], ContainsRegex("blocks? [^ ]+ folded\n.*    tail [^\n]*\\(folded\\)\n"));
  EXPECT_THAT(outputs["folded"], HasSubstr(";tail (folded);tail "));
  EXPECT_THAT(outputs["massif"], HasSubstr(": tail [folded] (many_stacks.c:"));
  EXPECT_THAT(outputs["pprof"], HasSubstr("\6folded"));
  for (const char* format : {"text", "folded", "massif", "pprof"}) {
    EXPECT_THAT(outputs[format], HasSubstr("MEMLOG_FOLD=0"));
    EXPECT_EQ(outputs[format].find("MEMLOG_FOLD=0"), outputs[format].rfind("MEMLOG_FOLD=0")) << format;
  }

  const nlohmann::json stack = row_named(report_json(scratch, {"--stacks"}), "tail").at("stacks").at(0);
  EXPECT_EQ(stack.at("folded"), true);
  std::vector<bool> tails_folded;
  for (const nlohmann::json& frame : stack.at("frames")) {
    if (frame.at("function") == "tail") tails_folded.push_back(frame.value("folded", false));
  }
  // The call to malloc is made once; the call to itself repeats.
  EXPECT_THAT(tails_folded, testing::ElementsAre(false, true));
}

TEST(FoldedStacks, AreNotMentionedWhereStacksAreExact) {
  const Scratch scratch;
  for (const auto& [format, output] : recursion_in_every_format(scratch, "0")) {
    EXPECT_THAT(output, HasSubstr("tail")) << format;
    EXPECT_THAT(output, Not(HasSubstr("folded"))) << format;
  }
}

}  // namespace
}  // namespace memlog::test
