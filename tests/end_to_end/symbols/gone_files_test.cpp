// Names of libraries whose files are gone or replaced by the time of the report.
#include <gmock/gmock.h>

#include "end_to_end/symbols/names.h"

namespace memlog::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

/// The program is unpacked.c, and the parameter says whether its files have build ids.
class Plugin : public Names, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    place(compile_plugin("symbols/unpacked.c", {GetParam()}), "plugin.so");
    // As long as the other, and with other names at the same addresses.
    place(compile_plugin("symbols/unpacked.c", {GetParam(), "-DHIDDEN=second_helper", "-DBYTES=4000000"}),
          "second.so");
  }
  void trace_host(Arguments steps) {
    steps.insert(steps.begin(), compile("symbols/unpacked.c"));
    trace(steps);
  }
  void trace_linked(Arguments steps) {
    shell("mv plugin.so libplugin.so; gcc " + source_path("tests/programs/symbols/unpacked.c").string() +
          " -o host -L. -Wl,--no-as-needed,-rpath,$PWD -lplugin " + GetParam());
    steps.insert(steps.begin(), "./host");
    trace(steps);
  }
  void expect_names(const Arguments& arguments = {}) {
    EXPECT_EQ(name_of(8000000, arguments), "plugin_run");
    EXPECT_EQ(name_of(2000000, arguments), "hidden_helper");
  }
};

TEST_P(Plugin, DeletedOnceLoadedKeepsItsNames) {
  trace_host({"load=./plugin.so", "unlink", "run"});
  expect_names();
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("only the names that the tracer saved")));
  run_ok(report_command(scratch_, {"-o", "run.packed"}));
  expect_names({"run.packed"});
}

TEST_P(Plugin, UnpackedAndDeletedAfterUseKeepsItsNames) {
  trace_host({"copy=plugin.so", "run", "close", "unlink"});
  expect_names();
}

TEST_P(Plugin, FromAMemfdKeepsItsNames) {
  trace_host({"memfd=plugin.so", "run"});
  expect_names();
  EXPECT_THAT(warnings_, ElementsAre(StartsWith("/memfd:plugin was loaded from memory")));
}

TEST_P(Plugin, ReplacedTakesNoNameFromItsSuccessor) {
  trace_host({"load=" + (scratch_ / "plugin.so").string(), "replace=second.so", "run"});
  expect_names();
}

TEST_P(Plugin, AndItsSuccessorAtTheSamePathEachHaveTheirOwnNames) {
  trace_host({"copy=plugin.so", "run", "close", "unlink", "copy=second.so", "run", "close", "unlink"});
  EXPECT_EQ(name_of(2000000), "hidden_helper");
  EXPECT_EQ(name_of(4000000), "second_helper");
}

TEST_P(Plugin, ThatStaysHasItsLines) {
  trace_host({"load=./plugin.so", "run"});
  EXPECT_THAT(name_of(2000000, {"--by", "line"}), StartsWith("unpacked.c:"));
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_P(Plugin, LoadedOftenAndByManyProcessesIsSavedOnce) {
  trace({"sh", "-c", "for i in 1 2 3; do $0 load=./plugin.so close load=./plugin.so run; done",
         compile("symbols/unpacked.c")});
  const std::string log = read_file(scratch_ / "memory.log");
  EXPECT_NE(log.find("hidden_helper"), std::string::npos);
  EXPECT_EQ(log.find("hidden_helper"), log.rfind("hidden_helper"));
}

TEST_P(Plugin, LinkedAndThenUpgradedKeepsWhatItExports) {
  trace_linked({"replace=second.so", "run"});
  EXPECT_EQ(name_of(8000000), "plugin_run");
  EXPECT_THAT(name_of(2000000), StartsWith("libplugin.so+0x"));
}

TEST_P(Plugin, LargeOrInstalledKeepsWhatItExportsOnceDeleted) {
  // Nothing is saved as these are loaded, since they are older than the run.
  shell(
      "mkdir lib; cp second.so lib; seq -f 'char padding_of_the_symbol_tables_%g;' 6000 >padding.c; "
      "gcc -shared -fPIC -DPLUGIN padding.c " +
      source_path("tests/programs/symbols/unpacked.c").string() + " -o plugin.so " + GetParam() +
      "; sleep 0.02");
  for (const char* step : {"load=./plugin.so", "load=./lib/second.so"}) {
    trace_host({step, "unlink", "run"});
    EXPECT_EQ(name_of(8000000), "plugin_run") << step;
    EXPECT_EQ(read_file(scratch_ / "memory.log").find("_helper"), std::string::npos);
  }
}

TEST_P(Plugin, DeletedHasItsLinesWhileTheProgramRuns) {
  Background host(
      traced(scratch_, {compile("symbols/unpacked.c"), "load=./plugin.so", "unlink", "run", "wait"}));
  host.wait_for_output("ready");
  if (run({{"sh", "-c", "head -qc1 /proc/$0/map_files/*", std::to_string(host.pid())}}).status != 0)
    GTEST_SKIP() << "map_files takes a capability";
  EXPECT_THAT(name_of(2000000, {"--by", "line"}), StartsWith("unpacked.c:"));
}

TEST_P(Plugin, AProgramThatDeletesItselfKeepsItsNames) {
  trace_linked({"remove=host"});
  EXPECT_EQ(name_of(1000000), "own_block");
}

INSTANTIATE_TEST_SUITE_P(, Plugin, testing::Values("-Wl,--build-id", no_build_id));

}  // namespace
}  // namespace memlog::test
