// What is known of a run's RSS and of its processes' ends, with the launcher watching and without.
#include <gmock/gmock.h>

#include <csignal>
#include <deque>
#include <nlohmann/json.hpp>

#include "end_to_end/tracer/tracer_test.h"

namespace memlog::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t mib = 1 << 20;

auto is_about_mib(int64_t low, int64_t slack = 1) {
  return AllOf(testing::Ge(low * mib), testing::Lt((low + slack) * mib));
}
/// A program's code and libraries are resident too.
auto is_rss_of(int64_t filled_mib) { return is_about_mib(filled_mib, 6); }

class Runs : public testing::Test {
 protected:
  [[nodiscard]] Command launcher(const Arguments& arguments) const {
    return {.arguments = Arguments{build_path("memlog")} + arguments, .folder = scratch_.path()};
  }
  void watch(const Arguments& arguments) const { run(launcher(Arguments{"--no-report"} + arguments)); }
  void preload(const Arguments& arguments) const { run(traced(scratch_, arguments)); }
  [[nodiscard]] json report(const Arguments& arguments = {}) const {
    return report_json(scratch_, arguments);
  }
  [[nodiscard]] int64_t figure(const char* name, const Arguments& arguments = {}) const {
    return report(arguments).at(name);
  }
  [[nodiscard]] std::string warnings() const { return report().at("warnings").dump(); }
  [[nodiscard]] int status_of_report(const Arguments& arguments) const {
    return run(report_command(scratch_, arguments)).status;
  }

  Scratch scratch_;
  const std::string lives_ = compile("launcher/lives.c");
};

using Rss = Runs;

TEST_F(Rss, OfAKilledCommandHasItsPeakAndItsWholeLife) {
  watch({lives_, "fill=64", "sleep=300", "kill"});
  const json killed = report();
  EXPECT_THAT(killed.at("peak_rss_bytes").get<int64_t>(), is_rss_of(64));
  EXPECT_GE(killed.at("duration_ms"), 300);
  EXPECT_EQ(killed.at("processes").at(0).at("signal"), SIGKILL);
  EXPECT_THAT(killed.at("total").at("timeline").back().get<int64_t>(), is_about_mib(64));
  EXPECT_THAT(warnings(), HasSubstr("SIGKILL"));
}

TEST_F(Rss, PeakJustBeforeAKillComesFromTheKernel) {
  watch({"--interval", "1h", lives_, "fill=64", "kill"});
  EXPECT_THAT(figure("peak_rss_bytes"), is_rss_of(64));
  preload({"sh", "-c", lives_ + " fill=64 kill; :"});
  EXPECT_THAT(report().at("processes").back().at("peak_rss_bytes").get<int64_t>(), is_rss_of(64));
}

TEST_F(Rss, PeakBeforeAnExitOrAnExecComesFromTheKernel) {
  for (const Arguments& end : {Arguments{}, Arguments{"exec", "true"}}) {
    preload(Arguments{lives_, "fill=64", "sleep=100", "free"} + end);
    EXPECT_THAT(figure("peak_rss_bytes"), is_rss_of(64));
    EXPECT_FALSE(report().at("peak_rss_is_partial"));
  }
  EXPECT_LT(report().at("processes").back().at("peak_rss_bytes"), 6 * mib);
}

TEST_F(Rss, OfAKilledChildIsNotItsParents) {
  preload({lives_, "fill=64", "children=system"});
  EXPECT_LT(report().at("processes").back().at("peak_rss_bytes"), 6 * mib);
}

TEST_F(Rss, IsFollowedWhileTheProgramMakesNoCall) {
  const std::string script = " fill=64 sleep=600 free sleep=600";
  for (const std::string& command : {lives_ + script, lives_ + " leave-first-thread" + script}) {
    for (const std::string file : {"memory.log", "logs/%p.log"}) {
      remove_all(scratch_ / "logs");
      create_directory(scratch_ / "logs");
      watch({"--file", file, "sh", "-c", command + "; :"});
      const std::string log = file == "memory.log" ? file : "logs";
      const json whole = report({log});
      const auto timeline = whole.at("rss_timeline").get<std::vector<int64_t>>();
      EXPECT_THAT(timeline, Contains(is_about_mib(64, 8)).Times(testing::Ge(20))) << command << file;
      EXPECT_LT(timeline.at(timeline.size() - 10), 8 * mib);
    }
  }
}

TEST_F(Rss, IsUnknownWhereNobodyReadIt) {
  preload({lives_, "fill=64", "sleep=500", "free"});
  const json stretches = report().at("rss_unknown");
  ASSERT_EQ(stretches.size(), 1);
  EXPECT_GT(stretches[0].at("to_ms").get<double>() - stretches[0].at("from_ms").get<double>(), 450);
  const json window = report({"--from", "300ms", "--to", "400ms"});
  EXPECT_EQ(window.at("peak_rss_bytes"), 0);
  EXPECT_TRUE(window.at("peak_rss_is_partial"));

  preload({lives_, "fill=64", "kill"});
  EXPECT_TRUE(report().at("peak_rss_is_partial"));
}

TEST_F(Rss, LeavesOutTheTracersPagesWhenReadFromOutside) {
  const Arguments command = {compile("tracer/many_stacks.c")};
  const auto untraced = static_cast<int64_t>(run({.arguments = command}).peak_rss_bytes);
  watch(Arguments{"--interval", "1ms", "--fold", "0"} + command);
  EXPECT_LT(figure("peak_rss_bytes"), untraced + 2 * mib);
}

TEST_F(Rss, AndEndsSurvivePacking) {
  watch({"sh", "-c", lives_ + " fill=32 sleep=100 kill; exec " + lives_ + " raw-exit=3"});
  run_ok(report_command(scratch_, {"-o", "run.packed"}));
  const json original = report();
  const json packed = report({"run.packed"});
  for (const char* field :
       {"processes", "rss_timeline", "rss_unknown", "peak_rss_bytes", "duration_ms", "complete"})
    EXPECT_EQ(packed.at(field), original.at(field)) << field;
  EXPECT_EQ(packed.at("processes").back().at("exit_status"), 3);
}

class DeadChildren : public Runs, public testing::WithParamInterface<const char*> {};

TEST_P(DeadChildren, DoNotAddUp) {
  const Arguments command = {lives_, std::string("children=") + GetParam()};
  preload(command);
  EXPECT_THAT(figure("peak_heap_bytes"), is_about_mib(10));
  watch(command);
  EXPECT_THAT(figure("peak_heap_bytes"), is_about_mib(10));
}

INSTANTIATE_TEST_SUITE_P(, DeadChildren,
                         testing::Values("raw-exit", "system", "popen", "with-parent",
                                         "terminated-with-parent", "zombie", "raw-wait"));

using Ends = Runs;

TEST_F(Ends, AreMatchedAcrossTheFilesOfARun) {
  for (const std::string way : {"raw-exit", "system", "with-parent"}) {
    create_directory(scratch_ / way);
    run_ok(traced(scratch_, {lives_, "children=" + way}, {{"MEMLOG_FILE", way + "/%p.log"}}));
    EXPECT_THAT(figure("peak_heap_bytes", {way}), is_about_mib(10)) << way;
  }
}

TEST_F(Ends, ByARawExitAreNoCrash) {
  const Outcome outcome = run(launcher({lives_, "children=raw-exit", "raw-exit=0"}));
  EXPECT_THAT(outcome.err, Not(HasSubstr("killed")));
  const json ended = report();
  EXPECT_TRUE(ended.at("complete"));
  EXPECT_EQ(ended.at("processes").front().at("exit_status"), 0);
  EXPECT_EQ(ended.at("processes").back().at("exit_status"), 3);
  preload({lives_, "exit-by-syscall"});
  EXPECT_TRUE(report().at("complete"));
}

TEST_F(Ends, SLOW_OfAGoProgramIsNoCrash) {
  scratch_.write("main.go",
                 "package main\n// #include <stdlib.h>\nimport \"C\"\nfunc main() { C.malloc(1) }\n");
  run_ok({.arguments = {"go", "build", "-o", "program", "main.go"},
          .folder = scratch_.path(),
          .environment = {{"GOCACHE", scratch_ / "cache"}, {"GOFLAGS", ""}}});
  EXPECT_THAT(run_ok(launcher({"--max-peak", "1M", "./program"})).err, Not(HasSubstr("killed")));
}

TEST_F(Ends, ThatNobodySawAreSaidToRaiseThePeak) {
  preload({lives_, "children=raw-wait", "hold=10"});
  EXPECT_THAT(warnings(), HasSubstr("the peak may be too high"));
  for (const Arguments& steps : {Arguments{"children=system", "hold=10"}, Arguments{"hold=10", "kill"}}) {
    preload(Arguments{lives_} + steps);
    EXPECT_THAT(warnings(), Not(HasSubstr("too high")));
  }
}

TEST_F(Ends, OfAnOrphanAreSeenByTheLauncher) {
  watch(
      {"sh", "-c", "(" + lives_ + " hold=10 sleep=300 kill &) | cat; exec " + lives_ + " sleep=300 hold=10"});
  EXPECT_THAT(figure("peak_heap_bytes"), is_about_mib(10));
}

TEST_F(Ends, OfChildrenThatLiveTogetherComeTogether) {
  Command limited = launcher({"--no-report", lives_, "holders=200", "sleep=100"});
  limited.arguments = Arguments{"prlimit", "--nofile=64"} + limited.arguments;
  run_ok(limited);
  EXPECT_THAT(figure("peak_heap_bytes"), is_about_mib(200));
}

using Watcher = Runs;

TEST_F(Watcher, LeavesTheCommandAloneWhenTheLogIsTruncated) {
  const Outcome outcome =
      run(launcher({"--no-report", "sh", "-c", "sleep 0.1; : > memory.log; sleep 0.2; echo alive; exit 7"}));
  EXPECT_EQ(outcome.out, "alive\n");
  EXPECT_EQ(outcome.status, 7);
}

TEST_F(Watcher, DoesNotWaitForADaemonAndStopsVouchingForIt) {
  Background launched(
      launcher({"--no-report", "sh", "-c",
                "setsid " + lives_ + " await=go sleep=200 say=done & sleep 0.1; echo started"}));
  launched.wait_for_output("started");
  EXPECT_EQ(launched.wait().status, 0);
  EXPECT_TRUE(report().at("still_running"));
  scratch_.write("go", "");
  run_ok(report_command(scratch_, {"--follow"}));
  const json whole = report({"--process", "lives*"});
  ASSERT_FALSE(whole.at("rss_unknown").empty());
  EXPECT_GT(whole.at("rss_unknown").back().at("to_ms"),
            whole.at("processes").back().at("start_ms").get<double>() + 200);
}

class Namespaces : public Runs {
 protected:
  void SetUp() override {
    if (!can_unshare()) GTEST_SKIP() << "namespaces are not allowed here";
  }
};

TEST_F(Namespaces, KeepProcessesOfOnePidApart) {
  const std::string contained = "unshare -Urpf sh -c '" + lives_;
  watch({"sh", "-c",
         contained + " hold=100 say=up await=done kill; :' | (read up; " + contained +
             " hold=100; :'; : > done)"});
  EXPECT_THAT(figure("peak_heap_bytes"), is_about_mib(200));
}

TEST_F(Namespaces, EndWithTheirFirstProcess) {
  preload({"sh", "-c", "for i in 1 2 3; do unshare -Urpf " + lives_ + " hold=10 raw-exit; done"});
  EXPECT_THAT(figure("peak_heap_bytes"), is_about_mib(10));
  scratch_.write("inner", "mkfifo $1; " + lives_ + " hold=10 say=up pause > $1 & read up < $1");
  preload({"sh", "-c", "for i in 1 2 3; do unshare -Urpf sh inner fifo$i; done"});
  EXPECT_THAT(figure("peak_heap_bytes"), is_about_mib(10));
}

TEST_F(Namespaces, AreWatchedFromOutsideAndFromInside) {
  const Arguments command = {lives_, "fill=64", "sleep=600", "free", "sleep=100"};
  const auto steps_held = [&] {
    return std::ranges::count_if(report().at("rss_timeline"), [](int64_t bytes) { return bytes > 64 * mib; });
  };
  watch(Arguments{"unshare", "-Urpf", "--mount-proc"} + command);
  EXPECT_GT(steps_held(), 10);
  Command inside = launcher(Arguments{"--no-report"} + command);
  inside.arguments = Arguments{"unshare", "-Urpf"} + inside.arguments;
  run_ok(inside);
  EXPECT_GT(steps_held(), 10);
}

TEST_F(Namespaces, OfTimeDoNotMoveTheRunsClock) {
  if (run({.arguments = {"unshare", "-UrT", "true"}}).status != 0) GTEST_SKIP() << "no time namespaces";
  for (const std::string offset : {"-1", "86400"}) {
    const Arguments shifted = {"unshare", "-UrTf", "--monotonic", offset};
    watch(shifted + Arguments{lives_, "sleep=100"});
    EXPECT_THAT(report().at("duration_ms").get<double>(), AllOf(testing::Gt(100), testing::Lt(3'600'000)));
    const Background resident(
        {.arguments = shifted + Arguments{"--kill-child", "sh", "-c", "echo $$; exec sleep 600"}});
    resident.wait_for_output("\n");
    preload({"nsenter", "-U", "-T", "--preserve-credentials", "-t",
             std::to_string(std::stoi(resident.out_so_far())), lives_, "sleep=100"});
    EXPECT_THAT(report().at("duration_ms").get<double>(), AllOf(testing::Gt(100), testing::Lt(3'600'000)));
    Command inside = launcher({"--no-report", lives_, "sleep=100", "kill"});
    inside.arguments = shifted + inside.arguments;
    run(inside);
    EXPECT_THAT(report().at("duration_ms").get<double>(), AllOf(testing::Gt(100), testing::Lt(3'600'000)));
  }
}

TEST_F(Namespaces, LiveLogIsReadFromOutside) {
  const Background container(
      {.arguments = {"unshare", "-Urpf", "--kill-child", "env",
                     "LD_PRELOAD=" + build_path("libmemlog.so").native(), "sh", "-c",
                     "for i in 1 2 3; do " + lives_ + " hold=10; done; " + lives_ + " hold=5 say=up pause"},
       .folder = scratch_.path()});
  container.wait_for_output("up");
  const json live = report();
  EXPECT_THAT(live.at("peak_heap_bytes").get<int64_t>(), is_about_mib(10));
  EXPECT_THAT(live.at("total").at("timeline").back().get<int64_t>(), is_about_mib(5));
}

TEST_F(Namespaces, ManyFirstProcessesEachFindALog) {
  std::deque<Background> containers;
  for (int i = 0; i < 7; ++i) {
    containers
        .emplace_back(Command{.arguments = {"unshare", "-Urpf", "--kill-child", "env",
                                            "LD_PRELOAD=" + build_path("libmemlog.so").native(), lives_,
                                            "hold=1", "say=up", "pause"},
                              .folder = scratch_.path()})
        .wait_for_output("up");
  }
  EXPECT_THAT(figure("peak_heap_bytes", {"."}), is_about_mib(7));
  EXPECT_THAT(warnings(), HasSubstr("memory.log.1.5"));
}

TEST_F(Runs, AreSeenToGoOnWhereLocksAreAsOnNfs) {
  const Background program(traced(scratch_, {lives_, "say=up", "pause"}));
  program.wait_for_output("up");
  Command on_nfs = report_command(scratch_, {"--format", "json"});
  on_nfs.environment["LD_PRELOAD"] = compile_plugin("launcher/nfs_locks.c");
  EXPECT_TRUE(json::parse(run_ok(on_nfs).out).at("still_running"));
}

class Gates : public Runs {
 protected:
  const std::string static_ = compile("launcher/hold.c", {"-static"});
};

TEST_F(Gates, StrictBudgetsNeedAWholeRun) {
  const std::pair<std::string, int> runs[] = {{"true; true", 0},
                                              {lives_ + " raw-exit=1; true", 0},
                                              {static_ + "; true", 2},
                                              {"env -i " + lives_ + "; true", 2},
                                              {lives_ + " kill; true", 2}};
  for (const auto& [script, status] : runs) {
    EXPECT_EQ(run(launcher({"--max-peak", "1M", "sh", "-c", script})).status, status) << script;
    EXPECT_EQ(status_of_report({"--strict", "--max-peak", "1M"}), status) << script;
    EXPECT_EQ(status_of_report({"--max-peak", "1M"}), 0) << script;
  }
}

TEST_F(Gates, KnowOfProgramsThatRawCallsStart) {
  const std::string raw_start = compile("launcher/raw_start.c");
  const std::string static_lives = compile("launcher/lives.c", {"-static"});
  for (const std::string way : {"fork", "clone", "exec"}) {
    const auto status = [&](const Arguments& start, const std::string& file = "memory.log") {
      return run(launcher(Arguments{"--file", file, "--max-peak", "1M", raw_start, way} + start +
                          Arguments{"sleep=500"}))
          .status;
    };
    EXPECT_EQ(status({"keep", lives_}), 0) << way;
    EXPECT_EQ(status({"keep", lives_}, "%p.log"), 0) << way;
    EXPECT_EQ(status({"clear", lives_}), 2) << way;
    EXPECT_EQ(status({"keep", static_lives}), 2) << way;
    EXPECT_THAT(warnings(), AllOf(HasSubstr("lives"), HasSubstr("ran untraced"))) << way;
  }
}

TEST_F(Rss, OfAChildIsNotItsParentsAfterARawWait) {
  for (const char* environment : {"keep", "clear"}) {
    watch({compile("launcher/raw_start.c"), "clone", environment, lives_, "fill=64", "sleep=500"});
    EXPECT_LT(report().at("processes").at(0).at("peak_rss_bytes"), 6 * mib) << environment;
  }
}

TEST_F(Gates, StrictBudgetsNeedEveryFilterToMatch) {
  watch({lives_, "hold=2"});
  for (const char* filter : {"--tag", "--process", "--thread"}) {
    EXPECT_EQ(status_of_report({"--strict", "--max-leaked", "1M", filter, "absent"}), 2) << filter;
    EXPECT_EQ(status_of_report({"--strict", "--max-leaked", "1M", filter, "*"}), 1) << filter;
    EXPECT_EQ(status_of_report({"--max-leaked", "1M", filter, "absent"}), 0) << filter;
  }
}

TEST_F(Gates, OnTheLauncherComeAfterTheCommandsStatus) {
  EXPECT_EQ(run(launcher({"--max-peak", "3M", "-o", "old.json", lives_, "hold=2"})).status, 0);
  EXPECT_EQ(run(launcher({"--max-peak", "1M", lives_, "hold=2"})).status, 1);
  EXPECT_EQ(run(launcher({"--baseline", "old.json", "--max-growth", "10%", lives_, "hold=3"})).status, 1);
  EXPECT_EQ(run(launcher({"--max-peak", "1M", lives_, "hold=2", "raw-exit=9"})).status, 9);
  EXPECT_EQ(run(launcher({"--max-peak", "1M", lives_, "hold=2", "kill"})).status, 128 + SIGKILL);
  EXPECT_EQ(run(launcher({"--max-peak", "1M", static_})).status, 2);
  EXPECT_EQ(run(launcher({static_})).status, 0);
}

TEST_F(Gates, NeverJudgeAnEarlierRunsLog) {
  const std::string library = compile_plugin("launcher/hold.c", {"-Wl,-soname,libabsent.so"});
  const std::string unloadable = compile("launcher/hold.c", {"-Wl,--no-as-needed", library});
  for (const std::string& command : {static_, unloadable, std::string("./absent")}) {
    watch({lives_});
    const std::string earlier = read_file(scratch_ / "memory.log");
    watch({command});
    EXPECT_EQ(status_of_report({"--max-peak", "1M"}), 2) << command;
    EXPECT_EQ(status_of_report({"--max-peak", "1M", "."}), 2) << command;
    EXPECT_EQ(read_file(scratch_ / ".memory.log.old"), earlier);
  }
}

TEST_F(Gates, NeverJudgeAnEarlierRunsLogsOfEachProcess) {
  watch({"--file", "kept.log", lives_});
  watch({"--file", "%p.log", "sh", "-c", lives_ + "; true"});
  watch({"--file", "%p.log", static_});
  EXPECT_EQ(report({"."}).at("processes").size(), 1U);
  EXPECT_TRUE(exists(scratch_ / "kept.log"));
}

TEST_F(Gates, LeaveTheLogOfARunThatGoesOn) {
  const Background other(traced(scratch_, {lives_, "say=up", "pause"}));
  other.wait_for_output("up");
  watch({static_});
  EXPECT_TRUE(report().at("still_running"));
}

}  // namespace
}  // namespace memlog::test
