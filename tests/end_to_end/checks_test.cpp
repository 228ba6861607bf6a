// The project's own checks must be able to fail: that of the layers, and the runner of the tests.
#include <gmock/gmock.h>

#include <array>

#include "support/command.h"

namespace memlog::test {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;

class Layers : public testing::Test {
 protected:
  Layers() {
    scratch_.write("docs/architecture.md",
                   "# Architecture\n\n## Layers\n\n| in | order |\n|---|---|\n"
                   "| `./` | `src/` < `preload/` |\n"
                   "| `./` | `src/` < `analysis/` < `launcher/` |\n"
                   "| `preload/` | `os/` < `hooks/` |\n"
                   "| `analysis/` | `read/`, `symbols/` < `views/` |\n"
                   "| `analysis/views/` | `*.h` < `heap/`, `cpu/` |\n");
    for (const char* header : {"src/text/a.h", "preload/os/a.h", "preload/hooks/a.h", "analysis/read/a.h",
                               "analysis/symbols/a.h", "analysis/views/a.h", "analysis/views/heap/a.h",
                               "analysis/views/cpu/a.h", "launcher/a.h", "tests/support/a.h"}) {
      scratch_.write(header, "#include <vector>\n");
    }
  }

  [[nodiscard]] Outcome check() const {
    return run({.arguments = {"python3", "-B", source_path(".ci/layers.py")}, .folder = scratch_.path()});
  }

  void expect_refusal(const std::string& message) const {
    const Outcome outcome = check();
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.out, AllOf(HasSubstr(message), HasSubstr(" 1 problems")));
  }

  const Scratch scratch_;
};

TEST_F(Layers, AnIncludeOfALowerLayerOrOfOnesOwnPasses) {
  scratch_.write("preload/hooks/b.cpp",
                 "#include \"hooks/a.h\"\n#include \"os/a.h\"\n#include \"text/a.h\"\n");
  scratch_.write("analysis/views/heap/b.cpp", "#include \"views/a.h\"\n#include \"read/a.h\"\n");
  scratch_.write("launcher/b.cpp", "#include \"launcher/a.h\"\n#include \"views/cpu/a.h\"\n");
  const Outcome outcome = check();
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST_F(Layers, AnyOtherIncludeFailsWithItsLine) {
  const std::array<std::string, 3> cases[] = {
      {"preload/os/b.cpp", "\"hooks/a.h\"", "preload/os/ may not include preload/hooks/"},
      {"preload/os/b.cpp", "\"../hooks/a.h\"", "preload/os/ may not include preload/hooks/"},
      {"preload/hooks/b.cpp", "<read/a.h>", "preload/ may not include analysis/"},
      {"analysis/read/b.h", "\"symbols/a.h\"", "analysis/read/ may not include analysis/symbols/"},
      {"analysis/read/b.h", "\"launcher/a.h\"", "analysis/ may not include launcher/"},
      {"analysis/views/b.h", "\"views/cpu/a.h\"", "analysis/views/*.h may not include analysis/views/cpu/"},
      {"analysis/views/cpu/b.h", "\"views/heap/a.h\"",
       "analysis/views/cpu/ may not include analysis/views/heap/"},
      {"launcher/b.cpp", "\"preload/os/a.h\"", "launcher/ may not include preload/"},
      {"launcher/b.cpp", "\"support/a.h\"", "launcher/ may not include tests/support/a.h"},
      {"src/text/b.h", "\"os/a.h\"", "src/ may not include preload/"},
      {"launcher/b.cpp", "<fmt/core.h>", "<fmt/core.h> has no fmt::format"},
  };
  for (const auto& [file, included, reason] : cases) {
    const Path written = scratch_.write(file, "// A comment.\n#include " + included + '\n');
    expect_refusal(file + ":2: " + reason);
    remove(written);
  }
}

TEST_F(Layers, AFolderThatTheTableLacksFails) {
  scratch_.write("analysis/new/a.h", "");
  expect_refusal("analysis/new/a.h: is in no layer");
}

TEST_F(Layers, ALayerThatIsGoneFails) {
  remove_all(scratch_ / "analysis/symbols");
  expect_refusal("the layer analysis/symbols/ has no code");
}

TEST_F(Layers, AMissingTableFails) {
  scratch_.write("docs/architecture.md", "# Architecture\n");
  const Outcome outcome = check();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("no table of layers"));
}

class Runner : public testing::Test {
 protected:
  /// The suite is a script that stands in for a GoogleTest program.
  [[nodiscard]] Outcome run_suite(const std::string& script, const std::string& kind = "quick",
                                  const std::string& suite = "build/tests/unit/a_test") const {
    permissions(scratch_.write(suite, "#!/bin/sh\n" + script), std::filesystem::perms::owner_all);
    return run({.arguments = {"bash", source_path(".make/run_tests.sh"), "results", kind, suite},
                .folder = scratch_.path()});
  }

  const std::string one_passes_ = "echo '[ RUN      ] A.one'; echo '[       OK ] A.one (0 ms)'\n";
  const Scratch scratch_;
};

TEST_F(Runner, CountsAFailureOrACrashAndSaysHowToRunThatTestAlone) {
  for (const char* ending : {"echo '[  FAILED  ] A.two (0 ms)'; exit 1", "kill -KILL $$"}) {
    const Outcome outcome = run_suite(one_passes_ + "echo '[ RUN      ] A.two'; " + ending);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.out,
                EndsWith("build/tests/unit/a_test --gtest_filter='A.two'\n1 passed, 1 failed\n"));
  }
}

TEST_F(Runner, ASuiteThatRunsNoTestFails) {
  EXPECT_THAT(run_suite("true").out, EndsWith("\n0 passed, 1 failed\n"));
}

TEST_F(Runner, TheQuickAndTheSlowRunShareNoTest) {
  const auto filter = [&](const std::string& kind, const std::string& suite) {
    EXPECT_EQ(run_suite(one_passes_ + "printf %s \"${2#*=}\" >filter", kind, suite).status, 0);
    return read_file(scratch_ / "filter");
  };
  EXPECT_EQ(filter("quick", "build/tests/unit/a_test"), "-*SLOW*");
  EXPECT_EQ(filter("slow", "build/tests/unit/a_test"), "*SLOW*");
  EXPECT_EQ(filter("slow", "build/tests/slow/a_test"), "*");
  EXPECT_EQ(filter("all", "build/tests/unit/a_test"), "*");
}

}  // namespace
}  // namespace memlog::test
