// The launcher's flags, logs, libraries and explanations.
#include <gmock/gmock.h>
#include <unistd.h>

#include "support/programs.h"
#include "support/tracing.h"

namespace memlog::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Launcher : public testing::Test {
 protected:
  [[nodiscard]] Command command(Arguments arguments, const Environment& environment = {}) const {
    arguments.insert(arguments.begin(), launcher_);
    return {.arguments = arguments, .folder = scratch_.path(), .environment = environment};
  }
  [[nodiscard]] Outcome launch(const Arguments& arguments, const Environment& environment = {}) const {
    return run(command(arguments, environment));
  }
  void write_script(const Path& name, const std::string& text) const {
    permissions(scratch_.write(name, text), fs::perms::owner_all);
  }
  void copy_products(const Path& bin, const Path& lib) {
    create_directories(bin);
    create_directories(lib);
    for (const char* name : {"memlog", "memlog-report"}) copy_file(build_path(name), bin / name);
    copy_file(build_path("libmemlog.so"), lib / "libmemlog.so");
    launcher_ = bin / "memlog";
  }
  void expect_run_untraced(const Arguments& arguments, const std::string& explanation) const {
    const Outcome outcome = launch(arguments);
    EXPECT_EQ(outcome.out, "held\n") << outcome;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr(explanation), Not(HasSubstr("hold_block"))));
    EXPECT_FALSE(exists(scratch_ / "memory.log"));
  }

  Scratch scratch_;
  Path launcher_ = build_path("memlog");
  const std::string hold_ = compile("launcher/hold.c");
};

TEST_F(Launcher, ReportsOnStderrAndExitsAsTheCommandDid) {
  const Outcome outcome = launch({hold_, "42"});
  EXPECT_EQ(outcome.status, 42);
  EXPECT_EQ(outcome.out, "held\n");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("hold_block"), HasSubstr("memory.log")));
  EXPECT_EQ(summarize(scratch_).row("hold_block").allocated_bytes, 7777);
}

TEST_F(Launcher, LeavesTheCommandItsInputAndItsOwnFlags) {
  Command cat = command({"--top", "3", "sh", "-c", "cat; echo \"$@\"", "sh", "--help", "--", "", "-o"});
  cat.input = "typed\n";
  EXPECT_EQ(run_ok(cat).out, "typed\n--help --  -o\n");
}

TEST_F(Launcher, EachSettingHasAFlagThatOverridesTheVariable) {
  const Outcome outcome = launch({"--no-report", "--file",         "a.log",    "--interval=2s", "--depth",
                                  "7",           "--max-size",     "1G",       "--no-children", "--paused",
                                  "--signal",    "usr2",           "--spans",  "a*,b",          "--cpu-hz",
                                  "99",          "--instructions", "--sample", "64KiB",         "--",
                                  "env"},
                                 {{"MEMLOG_DEPTH", "9"}, {"MEMLOG_FILE", "b.log"}});
  for (const char* setting : {"INTERVAL=2s", "DEPTH=7", "MAX_SIZE=1G", "CHILDREN=0", "PAUSED=1",
                              "SIGNAL=usr2", "SPANS=a*,b", "CPU_HZ=99", "INSTRUCTIONS=1", "SAMPLE=64KiB"}) {
    EXPECT_THAT(outcome.out, HasSubstr(std::string("MEMLOG_") + setting + '\n'));
  }
  EXPECT_TRUE(exists(scratch_ / "a.log"));
  EXPECT_FALSE(exists(scratch_ / "b.log"));
}

TEST_F(Launcher, RefusesABadFlagBeforeTheCommandRuns) {
  const std::pair<Arguments, std::string> cases[] = {
      {{"--depth", "-1"}, "--depth"},
      {{"--interval", "10"}, "--interval"},
      {{"--sample", "lots"}, "--sample"},
      {{"--signal", "KILL"}, "--signal"},
      {{"--children", "2"}, "--children"},
      {{"--no-children=1"}, "takes no value"},
      {{"--view", "nope"}, "--view"},
      {{"--rules", "absent.txt"}, "absent.txt"},
      {{"-o", "absent/r.html"}, "absent/r.html"},
      {{"-o", "x.txt", "--file", "x.txt"}, "will not overwrite"},
      {{"--format", "pprof"}, "binary"},
      {{"--no-report", "--stacks"}, "--stacks"},
      {{"--allocator", "nope"}, "jemalloc"},
      {{"--allocator", "/bin/true"}, "does not define malloc"},
      {{"--frobnicate"}, "--frobnicate"},
  };
  for (auto [arguments, expected] : cases) {
    arguments.push_back(hold_);
    const Outcome outcome = launch(arguments);
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(expected));
  }
  EXPECT_THAT(launch({}).err, HasSubstr("no command"));
}

TEST_F(Launcher, PassesReportFlagsOn) {
  const Outcome outcome = launch({"--rule", "mine = hold_*", "-o", "report.csv", hold_});
  EXPECT_THAT(read_file(scratch_ / "report.csv"), HasSubstr("mine")) << outcome;
  EXPECT_THAT(launch({"--format", "json", hold_}).err,
              AllOf(testing::StartsWith("{"), testing::EndsWith("}\n")));
}

TEST_F(Launcher, AFailedReportLeavesTheCommandsStatus) {
  const Outcome outcome = launch({"--from", "no such mark", hold_, "5"});
  EXPECT_EQ(outcome.status, 5);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("no such mark"), HasSubstr("the log is memory.log")));
}

TEST_F(Launcher, WarningsCallTheLogByItsName) {
  EXPECT_THAT(launch({"--max-size", "4k", "--format", "json", hold_}).err,
              HasSubstr("memory.log is incomplete"));
}

TEST_F(Launcher, RunsTheCommandOnTheChosenAllocator) {
  for (const std::string allocator : {"jemalloc", "tcmalloc", "mimalloc", "glibc"}) {
    run_ok(command({"--no-report", "--allocator", allocator, hold_}));
    const Summary summary = summarize(scratch_);
    EXPECT_EQ(summary.processes.at(0).allocator, allocator);
    EXPECT_EQ(summary.row("hold_block").allocations, 1);
  }
}

TEST_F(Launcher, TakesAnAllocatorByPath) {
  std::string installed = run_ok({.arguments = {"gcc", "-print-file-name=libjemalloc.so.2"}}).out;
  installed.pop_back();
  create_directory(scratch_ / "my libs");
  fs::copy_file(installed, scratch_ / "my libs/libjemalloc.so.2");
  run_ok(command({"--allocator", "my libs/libjemalloc.so.2", hold_}, {{"XDG_CACHE_HOME", scratch_.path()}}));
  EXPECT_EQ(summarize(scratch_).processes.at(0).allocator, "jemalloc");
}

TEST_F(Launcher, KeepsWhatIsPreloadedAlreadyButNotASecondTracer) {
  const std::string tracer = canonical(build_path("libmemlog.so"));
  const Outcome outcome =
      launch({"printenv", "LD_PRELOAD"}, {{"LD_PRELOAD", "libm.so.6 " + tracer + ":libz.so.1"}});
  EXPECT_EQ(outcome.out, tracer + ":libm.so.6:libz.so.1\n");
}

TEST_F(Launcher, FindsTheTracerWhereverBothWereMoved) {
  const std::pair<Path, Path> layouts[] = {
      {"flat", "flat"}, {"a b:c/bin", "a b:c/lib"}, {"$LIB/bin", "$LIB/lib/any-linux-gnu"}};
  for (const auto& [bin, lib] : layouts) {
    copy_products(scratch_ / bin, scratch_ / lib);
    remove(scratch_ / "link");
    create_symlink(launcher_, scratch_ / "link");
    launcher_ = scratch_ / "link";
    const Outcome outcome = launch({"sh", "-c", "cd / && " + hold_}, {{"XDG_CACHE_HOME", scratch_.path()}});
    EXPECT_THAT(outcome.err, HasSubstr("hold_block")) << bin;
  }
}

TEST_F(Launcher, SaysWhenTheTracerIsMissing) {
  copy_products(scratch_ / "bin", scratch_ / "elsewhere");
  const Outcome outcome = launch({hold_});
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.err, HasSubstr("libmemlog.so"));
}

TEST_F(Launcher, RefusesAnOldKernel) {
  const Outcome outcome =
      run({.arguments = {"setarch", "--uname-2.6", launcher_, hold_}, .folder = scratch_.path()});
  if (outcome.err.starts_with("setarch")) GTEST_SKIP() << outcome.err;
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.err, HasSubstr("needs Linux 4.14 or later"));
}

TEST_F(Launcher, ReportsEveryFileOfARunAndNoneOfAnEarlierOne) {
  const Arguments twice{
      "--file", "%h-%p.log", "--format", "json", "--by", "size", "sh", "-c", hold_ + ";" + hold_ + ";:"};
  run_ok(command(twice));
  const std::string second = run_ok(command(twice)).err;
  EXPECT_THAT(second, AllOf(HasSubstr("15554"), Not(HasSubstr("31108"))));
}

TEST_F(Launcher, FindsItsLogWhateverTheFolderIsCalled) {
  Command odd = command({hold_});
  odd.folder = scratch_ / "[a]* 100%p";
  create_directory(odd.folder);
  EXPECT_THAT(run_ok(odd).err, HasSubstr("hold_block"));
  EXPECT_THAT(launch({"--file", ".", hold_}).err, HasSubstr("hold_block"));
}

TEST_F(Launcher, FollowsItsRunWhenAnotherHoldsThePath) {
  Background other(traced(scratch_, {compile("launcher/count_signals.c")}));
  other.wait_for_output("ready");
  EXPECT_THAT(launch({hold_}).err, AllOf(HasSubstr("hold_block"), HasSubstr("the log is memory.log.")));
  fs::create_symlink("memory.log", scratch_ / "link");
  EXPECT_THAT(launch({"--no-report", "--file", "link", hold_}).err, HasSubstr("the log is memory.log."));
}

TEST_F(Launcher, StartsARunOfItsOwnInsideAnother) {
  const Outcome outcome = launch({"--no-report", "sh", "-c", launcher_.native() + ' ' + hold_ + "; :"});
  EXPECT_THAT(outcome.err, HasSubstr("hold_block"));
}

TEST_F(Launcher, NeverReportsAnEarlierRunsLog) {
  run_ok(command({hold_}));
  const std::string library = compile_plugin("launcher/hold.c", {"-Wl,-soname,libabsent.so"});
  const Outcome outcome = launch({compile("launcher/hold.c", {"-Wl,--no-as-needed", library})});
  EXPECT_EQ(outcome.status, 127);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("no log of this run"), Not(HasSubstr("hold_block"))));
}

TEST_F(Launcher, RefusesALogThatCannotBeWritten) {
  for (const char* file : {"absent/a.log", "/dev/null"}) {
    const Outcome outcome = launch({"--file", file, hold_});
    EXPECT_EQ(outcome.status, 125);
    EXPECT_THAT(outcome.err, HasSubstr(file));
  }
}

TEST_F(Launcher, ExplainsACommandThatCannotRun) {
  scratch_.write("plain", "");
  write_script("here", "#!/bin/sh\n");
  write_script("orphan", "#!/no/such/shell\n");
  write_script("windows", "#!/bin/sh\r\n");
  const std::tuple<std::string, int, std::string> cases[] = {
      {"no-such-command", 127, "command not found"},
      {"here", 127, "Did you mean ./here?"},
      {"./absent", 127, "No such file"},
      {"./plain", 126, "Permission denied"},
      {"/", 126, "Is a directory"},
      {"./orphan", 127, "/no/such/shell (the interpreter of ./orphan)"},
      {"./windows", 127, "Windows line ends"},
  };
  for (const auto& [name, status, explanation] : cases) {
    const Outcome outcome = launch({name});
    EXPECT_EQ(outcome.status, status) << name;
    EXPECT_THAT(outcome.err, HasSubstr(explanation));
  }
}

TEST_F(Launcher, TracesScriptsWithAndWithoutAnInterpreterLine) {
  for (const std::string first_line : {"#!/bin/sh", "#! /usr/bin/env sh", ""}) {
    write_script("script", first_line + '\n' + hold_ + '\n');
    EXPECT_THAT(launch({"./script"}).err, HasSubstr("hold_block")) << first_line;
  }
}

TEST_F(Launcher, ExplainsAStaticProgramOrInterpreter) {
  expect_run_untraced({compile("launcher/hold.c", {"-static-pie"})}, "statically linked");
  const std::string program = compile("launcher/hold.c", {"-static"});
  expect_run_untraced({program}, "statically linked");
  for (const std::string start : {"#!", "#!/usr/bin/env "}) {
    write_script("script", start + program + '\n');
    expect_run_untraced({"./script"}, "(the interpreter of ./script) is statically linked");
  }
}

TEST_F(Launcher, ExplainsAMuslProgram) {
  run_ok(
      {.arguments = {"musl-gcc", source_path("tests/programs/launcher/hold.c"), "-o", scratch_ / "program"}});
  expect_run_untraced({"./program"}, "musl");
}

TEST_F(Launcher, ExplainsASetuidProgram) {
  if (geteuid() != 0) GTEST_SKIP() << "giving a file away takes root";
  const Path program = scratch_ / "program";
  fs::copy_file(hold_, program);
  constexpr uid_t nobody = 65534;
  ASSERT_EQ(chown(program.c_str(), nobody, nobody), 0);
  permissions(program, fs::perms::set_uid, fs::perm_options::add);
  if (run(traced(scratch_, {program})).status == 0 && exists(scratch_ / "memory.log")) {
    GTEST_SKIP() << "setuid has no effect here";
  }
  expect_run_untraced({program}, "setuid");
}

TEST_F(Launcher, ExplainsAProgramForAnotherArchitecture) {
  std::string bytes = read_file(hold_);
  constexpr size_t e_machine = 18;
  bytes[e_machine] = 22;  // EM_S390
  write_script("program", bytes);
  const Outcome outcome = launch({"./program"});
  EXPECT_EQ(outcome.status, 126);
  EXPECT_THAT(outcome.err, HasSubstr("another architecture, IBM Z"));
}

}  // namespace
}  // namespace memlog::test
