// The tracer as built by Clang, and as built for AArch64 and run under emulation. The analyzer is the native
// one.
#include <gmock/gmock.h>

#include "end_to_end/tracer/snapshot_reading.h"
#include "support/programs.h"
#include "support/tracing.h"

namespace memlog::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

struct Target {
  std::string name;
  Path build;  ///< The tracer's folder, under the build's.
  std::string c_compiler;
  std::string cpp_compiler;
  Arguments flags{};
  bool emulated = false;
};

std::ostream& operator<<(std::ostream& stream, const Target& target) { return stream << target.name; }

const Target aarch64_signed{"aarch64_signed_returns",         "aarch64",
                            "aarch64-linux-gnu-gcc",          "aarch64-linux-gnu-g++",
                            {"-mbranch-protection=standard"}, true};
const Target targets[] = {
    {"clang", "clang", "clang", "clang++"},
    {"aarch64",
     "aarch64",
     "aarch64-linux-gnu-gcc",
     "aarch64-linux-gnu-g++",
     {"-mbranch-protection=none"},
     true},
    aarch64_signed,
};

class Portability : public testing::TestWithParam<Target> {
 protected:
  [[nodiscard]] std::string build(const Path& source, const Arguments& flags = {}) const {
    const Target& target = GetParam();
    const Path program = scratch_ / source.stem();
    Arguments command = source.extension() == ".c"
                            ? Arguments{target.c_compiler}
                            : Arguments{target.cpp_compiler, "-std=c++17", "-fsized-deallocation"};
    for (const Arguments& more : {Arguments{"-O1", "-g", "-fno-builtin", "-I", source_path("src/include"),
                                            source_path("tests/programs") / source, "-o", program},
                                  directive(source, "build").value_or(Arguments{}), target.flags, flags}) {
      command.insert(command.end(), more.begin(), more.end());
    }
    run_ok({.arguments = command});
    return program;
  }

  [[nodiscard]] Outcome trace(const Arguments& program, Environment settings = {},
                              const char* library = "libmemlog.so") const {
    const std::string tracer = build_path(GetParam().build / library);
    if (!GetParam().emulated) {
      settings["LD_PRELOAD"] = tracer;
      return run(traced(scratch_, program, settings));
    }
    // The processor signs return addresses, with a cipher that is cheap to emulate. The loader is named by
    // its real path, so that the log names it by one that the analyzer can open.
    const std::string root = "/usr/aarch64-linux-gnu";
    Arguments command{"qemu-aarch64",
                      "-cpu",
                      "max,pauth-impdef=on",
                      "-L",
                      root,
                      "-E",
                      "LD_LIBRARY_PATH=" + root + "/lib",
                      "-E",
                      "LD_PRELOAD=" + tracer};
    command.insert(command.end(), program.begin(), program.end());
    return run({.arguments = command, .folder = scratch_.path(), .environment = settings});
  }

  Scratch scratch_;
};

// Those that exec are left out: qemu-user can't follow an exec without the system's help.
TEST_P(Portability, CountsAreExactWithThreadsForksSignalsAndKills) {
  for (const std::string name :
       {"c_entry_points.c", "new_delete_forms.cpp", "bad_alloc_handler.cpp", "cross_thread_free.c",
        "fork_while_allocating.c", "coroutines.c", "signal_storm.c", "end_by_sigkill.c"}) {
    SCOPED_TRACE(name);
    const Outcome outcome = trace({build("counted/" + name)});
    const Summary summary = summarize(scratch_, {"--by", "size"});
    const Figures markers = summary.row("7777");
    EXPECT_EQ(
        directive("counted/" + name, "expect"),
        (Arguments{"allocs=" + std::to_string(markers.allocations), "frees=" + std::to_string(markers.frees),
                   "exit=" + std::to_string(outcome.status)}));
    EXPECT_EQ(summary.total.unmatched_frees, 0);
    EXPECT_EQ(outcome.err, "");
  }
}

TEST_P(Portability, StacksPassEveryVersionOfCie) {
  for (const std::string version : {"1", "3", "4"}) {
    Arguments flags{"-Wa,--gdwarf-cie-version=" + version};
    if (GetParam().c_compiler == "clang") flags.emplace_back("-fno-integrated-as");
    const Outcome outcome = trace({build("portability/call_chain.c", flags)});
    ASSERT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(run_ok(report_command(scratch_, {"--format", "folded", "--sort", "count"})).out,
                HasSubstr(";main;with_alloca;leaf 100\n"))
        << version;
  }
}

TEST_P(Portability, StacksAreNamedAndTheClockRuns) {
  const Outcome outcome = trace({build("portability/call_chain.c")});
  ASSERT_EQ(outcome.status, 0) << outcome;
  const std::string stacks =
      run_ok(report_command(scratch_, {"--format", "folded", "--sort", "count", "--tag", "leaf"})).out;
  EXPECT_THAT(stacks, HasSubstr(";main;with_alloca;leaf 100\n"));
  EXPECT_THAT(stacks, ContainsRegex(";main;through_libc;[^\n]*;compare;leaf 1\n"));
  EXPECT_THAT(stacks, ContainsRegex(";main;interrupted;[^\n]*;handler;with_alloca;leaf 1\n"));
  EXPECT_THAT(stacks, HasSubstr(";thread_main;leaf 1\n"));
  // The program sleeps for 200 ms before its last block.
  EXPECT_EQ(summarize(scratch_, {"--by", "size", "--from", "190ms"}).row("8888").allocations, 1);
}

// The checking build aborts when a stack differs from _Unwind_Backtrace's.
TEST_P(Portability, StacksEqualLibgccs) {
  for (const char* source :
       {"portability/call_chain.c", "counted/bad_alloc_handler.cpp", "counted/deep_recursion.c"}) {
    const Outcome outcome = trace({build(source)}, {}, "libmemlog-check.so");
    EXPECT_EQ(outcome.status, 0) << source << outcome;
    EXPECT_THAT(outcome.err, ContainsRegex("memlog: checked [1-9]")) << source;
  }
}

TEST_P(Portability, SnapshotsFindWhatIsLostAndNothingElse) {
  const Outcome outcome = trace({build("snapshot/roots.c"), GetParam().emulated ? "emulated" : "native"},
                                {{"MEMLOG_SNAPSHOT", "exit"}});
  ASSERT_EQ(outcome.status, 0) << outcome;
  const auto has_lost_five =
      testing::Field(&SeenSnapshot::lost, testing::ElementsAre(7001, 7002, 7003, 7004, 7005));
  EXPECT_THAT(snapshots_in(scratch_ / "memory.log"), testing::ElementsAre(has_lost_five, has_lost_five));
  EXPECT_EQ(run(report_command(scratch_, {"--max-unreachable", "35015"})).status, 0);
  EXPECT_EQ(run(report_command(scratch_, {"--max-unreachable", "35014"})).status, 1);
}

INSTANTIATE_TEST_SUITE_P(Targets, Portability, testing::ValuesIn(targets), testing::PrintToStringParamName());

class Emulator : public Portability {};

// Otherwise the signed target would prove nothing.
TEST_P(Emulator, ReallySignsReturnAddresses) {
  EXPECT_EQ(trace({build("portability/signed_return.c")}).out, "signed\n");
}

TEST_P(Emulator, StacksPassFramesWithSveLocalsAndPauthLr) {
  const Outcome outcome = trace({build("portability/vector_locals.c")});
  ASSERT_EQ(outcome.status, 0) << outcome;
  const std::string stacks = run_ok(report_command(scratch_, {"--format", "folded", "--sort", "count"})).out;
  EXPECT_THAT(stacks, HasSubstr(";main;with_vectors;leaf 6\n"));
  EXPECT_THAT(stacks, HasSubstr(";main;signed_with_pc;leaf 1\n"));
}

INSTANTIATE_TEST_SUITE_P(Targets, Emulator, testing::Values(aarch64_signed),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace memlog::test
