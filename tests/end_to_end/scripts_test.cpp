// Python's frames, generated code, and code without unwind tables.
#include "end_to_end/scripts_test.h"

#include <nlohmann/json.hpp>

#include "read/trace/perf_map.h"
#include "support/conda.h"

namespace memlog::test {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::EndsWith;
using ::testing::StartsWith;

const std::string python = "/usr/bin/python3";

class Python : public ScriptsTest {
 protected:
  void trace_shop(const Environment& settings = {}) {
    scratch.write("shop.py", R"(import os
def price(item):
    kept.append(bytearray(3_000_000))
    return item
def main():
    sorted([1, 2], key=price)
kept = []
main()
os._exit(0)
)");
    trace({python, "-S", "shop.py"}, settings);
  }

  [[nodiscard]] std::string printed(const Arguments& arguments) const {
    return run_ok(report_command(scratch, arguments)).out;
  }
};

TEST_F(Python, StacksAreThoseThatPythonSeesAndSurvivePacking) {
  const std::string output = trace({python, script("stacks.py")}).out;
  expect_pythons_own_stacks(output);
  run_ok(report_command(scratch, {"-o", "run.packed"}));
  expect_pythons_own_stacks(output, "run.packed");
}

TEST_F(Python, FiguresByLineAgreeWithTracemalloc) { expect_tracemallocs_lines(python); }

TEST_F(Python, FramesLieAmongTheNativeOnesThatRunThem) {
  trace_shop();
  const Report report = report_by(GroupBy::size);
  EXPECT_THAT(
      functions_of(report, row_of(report, "3000001").stacks.at(0)),
      ContainsRegex("<price<.+<PyObject_Vectorcall<[^<]+<main<<module><PyEval_EvalCode<.*<Py_BytesMain<"));
}

TEST_F(Python, FramesChangeNoTagUnlessARulePicksThem) {
  trace_shop({{"MEMLOG_SCRIPTS", "0"}, {"PYTHONHASHSEED", "0"}});
  const Summary native = summarize(scratch);
  EXPECT_THAT(printed({"--format", "json", "--stacks"}), Not(HasSubstr("\"language\"")));
  trace_shop({{"PYTHONHASHSEED", "0"}});
  EXPECT_THAT(summarize(scratch).row_names(), ::testing::UnorderedElementsAreArray(native.row_names()));

  EXPECT_NEAR(summarize(scratch, {"--rule", "prices=price"}).row("prices").peak_bytes, 6'000'000, 1000);
  EXPECT_NEAR(summarize(scratch, {"--rule", "{function}=*/shop.py"}).row("price").peak_bytes, 6'000'000,
              1000);
  scratch.write("known.supp", "leak:^price$\n");
  EXPECT_NEAR(summarize(scratch, {"--view", "leaks"}).total.live_bytes -
                  summarize(scratch, {"--view", "leaks", "--suppressions", "known.supp"}).total.live_bytes,
              6'000'000, 1000);
}

TEST_F(Python, FramesAreInEveryFormatThatHasStacks) {
  trace_shop();
  const nlohmann::json frames =
      report_json(scratch, {"--stacks=1"}).at("rows").at(0).at("stacks").at(0).at("frames");
  const auto first =
      std::ranges::find_if(frames, [](const auto& frame) { return frame.contains("language"); });
  ASSERT_NE(first, frames.end());
  EXPECT_EQ(first->at("language"), "python");
  EXPECT_EQ(first->at("function"), "price");
  EXPECT_EQ(first->at("file"), (scratch / "shop.py").string());
  EXPECT_EQ(first->at("line"), 3);

  EXPECT_THAT(printed({"--stacks=1"}),
              ContainsRegex("price +[^ ]*shop.py:3\n +main +[^ ]*shop.py:6\n +<module> +[^ ]*shop.py:8\n"));
  EXPECT_THAT(printed({"--format", "folded"}), ContainsRegex(";<module>;main;.*;price[; ]"));
  EXPECT_THAT(printed({"--format", "massif"}), ContainsRegex("price .[^ ]*shop.py:3"));
}

TEST_F(Python, CpuSamplesHaveTheFunctionThatRuns) {
  scratch.write("spin.py", R"(import time
def step(n):
    return n + 1
def spin():
    while time.process_time() < 0.3:
        for n in range(10000): step(n)
spin()
)");
  trace({python, "-S", "spin.py"}, {{"MEMLOG_CPU_HZ", "1000"}});
  Query query;
  query.view = View::cpu;
  query.by = GroupBy::function;
  query.top = 0;
  const CpuProfile profile = Analysis({scratch / "memory.log"}).report(query).cpu;
  const auto spin = std::ranges::find(profile.rows, "spin", &CpuRow::name);
  ASSERT_NE(spin, profile.rows.end());
  EXPECT_GT(spin->running + spin->waiting, profile.samples * 3 / 4);
}

TEST_F(Python, RecursionFoldsWithoutChangingALinesFigures) {
  scratch.write("tree.py", R"(def tree(depth):
    if depth == 0:
        return bytearray(7776)
    tree(depth - 1)
    tree(depth - 1)
tree(12)
)");
  trace({python, "-S", "tree.py"}, {{"MEMLOG_FOLD", "0"}});
  EXPECT_EQ(row_of(report_by(GroupBy::size), "7777").stacks.size(), 4096U);
  trace({python, "-S", "tree.py"}, {{"MEMLOG_FOLD", "1"}});
  EXPECT_LT(row_of(report_by(GroupBy::size), "7777").stacks.size(), 20U);
  EXPECT_EQ(by_size({"--rule", "leaf=tree", "--tag", "leaf"}).row("7777").allocations, 4096);
}

TEST_F(Python, AnUnknownVersionGivesNativeFramesAndANotice) {
  trace({compile("scripts/future_python.c")});
  const Report report = report_by(GroupBy::size);
  EXPECT_TRUE(report.complete);
  EXPECT_THAT(report.warnings, ElementsAre(HasSubstr("only native frames for Python 3.99")));
  EXPECT_THAT(functions_of(report, row_of(report, "7777").stacks.at(0)),
              StartsWith("_PyEval_EvalFrameDefault<main<"));
}

/// The parameter is the version.
class CondaPython : public ScriptsTest, public ::testing::WithParamInterface<std::string> {};

TEST_P(CondaPython, SLOW_HasPythonsOwnStacksAndTracemallocsLines) {
  if (!has_conda()) GTEST_SKIP() << conda_is_missing;
  const Path prefix = conda_environment({"python=" + GetParam()});
  expect_pythons_own_stacks(trace({prefix / "bin/python3", script("stacks.py")}).out);
  expect_tracemallocs_lines(prefix / "bin/python3");

  SCOPED_TRACE("embedded by dlopen");
  scratch.write("job.py", "def fill():\n    return bytearray(777776)\nfill()\n");
  trace({compile("scripts/embeds.c"), "job.py", prefix / "lib" / ("libpython" + GetParam() + ".so")},
        {{"PYTHONHOME", prefix}});
  const Report report = report_by(GroupBy::size);
  EXPECT_THAT(functions_of(report, row_of(report, "777777").stacks.at(0)),
              ContainsRegex("<fill<.*<module><.*<run_script<"));
}

INSTANTIATE_TEST_SUITE_P(Versions, CondaPython, ::testing::Values("3.10", "3.12", "3.13", "3.14"),
                         [](const auto& version) { return "3_" + version.param.substr(2); });

class GeneratedCode : public ScriptsTest {
 protected:
  ~GeneratedCode() override { std::filesystem::remove(map); }

  [[nodiscard]] std::string stack_of(const std::string& size) const {
    const Report report = report_by(GroupBy::size);
    EXPECT_EQ(row_of(report, size).stacks.size(), 1U);
    return functions_of(report, row_of(report, size).stacks.at(0));
  }

  Path map;
};

TEST_F(GeneratedCode, HasTheNameThatItsAddressHadAtTheTime) {
  map = trace({compile("scripts/generates.c")}).out;
  EXPECT_THAT(stack_of("1001"), StartsWith("allocate<first<call_generated<main<"));
  EXPECT_THAT(stack_of("1002"), StartsWith("allocate<second<call_generated<main<"));
  EXPECT_THAT(summarize(scratch).warnings, IsEmpty());
}

TEST_F(GeneratedCode, KeepsItsNamesInTheLaunchersLog) {
  map = run_ok({.arguments = {build_path("memlog"), "--no-report", "--file", "memory.log",
                              compile("scripts/generates.c")},
                .folder = scratch.path()})
            .out;
  ASSERT_TRUE(remove(map));
  EXPECT_THAT(stack_of("1002"), StartsWith("allocate<second<call_generated<main<"));
}

TEST_F(GeneratedCode, TakesNoNameFromTheMapOfAnotherRun) {
  map = trace({compile("scripts/generates.c")}).out;
  const auto written = last_write_time(map);
  for (const auto shift : {std::chrono::hours(-1), std::chrono::hours(1)}) {
    last_write_time(map, written + shift);
    EXPECT_THAT(stack_of("1001"), ContainsRegex("^allocate<0x[0-9a-f]+<call_generated<main<"));
  }
}

TEST_F(GeneratedCode, EndsTheStackAndSaysSoWhateverIsInTheFramePointer) {
  map = trace({compile("scripts/generates.c"), "nonsense"}).out;
  EXPECT_EQ(stack_of("1001"), "allocate<first<[no unwind tables]");
  const Summary summary = summarize(scratch);
  EXPECT_TRUE(summary.complete);
  EXPECT_THAT(summary.warnings, ElementsAre(HasSubstr("some stacks end in generated code")));
}

TEST_F(GeneratedCode, IsLeftAloneWithScriptsOff) {
  map = trace({compile("scripts/generates.c")}, {{"MEMLOG_SCRIPTS", "0"}}).out;
  const Report report = report_by(GroupBy::size);
  EXPECT_THAT(functions_of(report, row_of(report, "1001").stacks.at(0)),
              ContainsRegex("^allocate<0x[0-9a-f]+$"));
  EXPECT_THAT(report.warnings, IsEmpty());
}

class UnwindTables : public ScriptsTest {
 protected:
  /// The one stack of programs/scripts/layers.c.
  std::string stack_with(const Arguments& library_flags, const Arguments& program_flags = {}) {
    trace({compile("scripts/layers.c",
                   program_flags + Arguments{compile_plugin("scripts/layers.c", library_flags)})});
    const Report report = report_by(GroupBy::size);
    warnings = report.warnings;
    EXPECT_TRUE(report.complete);
    EXPECT_EQ(row_of(report, "7777").stacks.size(), 1U);
    return functions_of(report, row_of(report, "7777").stacks.at(0));
  }

  const Arguments no_tables{"-fno-asynchronous-unwind-tables", "-fno-unwind-tables"};
  const Arguments pointers{"-fno-omit-frame-pointer"};
  const Arguments no_pointers{"-fomit-frame-pointer"};
  const Arguments no_header{"-Wl,--no-eh-frame-hdr"};
  std::vector<std::string> warnings;
};

TEST_F(UnwindTables, AreFoundWithoutTheirHeader) {
  EXPECT_THAT(stack_with(no_header + no_pointers, no_header + no_pointers),
              AllOf(StartsWith("inner<middle<outer<main<"), EndsWith("<_start")));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(UnwindTables, GiveWayToFramePointers) {
  for (const Arguments& program : {no_pointers, no_tables + pointers}) {
    EXPECT_THAT(stack_with(no_tables + pointers, program),
                AllOf(StartsWith("inner<middle<outer<main<"), EndsWith("<_start")));
    EXPECT_THAT(warnings, IsEmpty());
  }
}

TEST_F(UnwindTables, AreSaidToBeMissingThoughACallersFramePointerIsInTheRegister) {
  for (const Arguments& program : {no_pointers, pointers, no_tables + pointers}) {
    EXPECT_EQ(stack_with(no_tables + no_pointers, program), "inner<[no unwind tables]");
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("cut short in layers, for want of unwind tables")));
  }
  EXPECT_EQ(summarize(scratch).row("inner").allocations, 100);
}

TEST(PerfMapText, IsReadInAnySpellingAndInAnyPieces) {
  const std::string text =
      "\xef\xbb\xbf"
      "1000 10 plain\n\n0x0000000000002000 0x0000000000000020 with zeros\r\n"
      "nonsense\n3000 zz bad\n  4A00\t1F\tupper case \n5000 10\n6000 10 unfinish";
  for (const size_t piece : {size_t{1}, size_t{7}, text.size()}) {
    PerfMap map;
    for (size_t at = 0; at < text.size(); at += piece) map.append(text.substr(at, piece));
    std::vector<std::string> names;
    for (const uint64_t address : {0xfff, 0x1000, 0x1010, 0x201f, 0x3000, 0x4a1e, 0x5000, 0x6000})
      names.push_back(map.name_at(address, 0) != nullptr ? *map.name_at(address, 0) : "-");
    EXPECT_THAT(names, ElementsAre("-", "plain", "-", "with zeros", "-", "upper case", "-", "-"));
  }
}

TEST(PerfMapText, GivesEachRuntimesFunctionsFilesAndLines) {
  const std::pair<std::string, std::string> examples[] = {
      {"JS:*keepFrame /srv/grow.js:2:19", "javascript|keepFrame|/srv/grow.js|2"},
      {"LazyCompile:~get size /my app/a.js:7", "javascript|get size|/my app/a.js|7"},
      {"JS:^ file:///my%20app/a.mjs:1:1", "javascript|(anonymous)|/my app/a.mjs|1"},
      {"JS:+'Module._load node:internal/modules/cjs/loader:950:24",
       "javascript|Module._load|node:internal/modules/cjs/loader|950"},
      {"Eval:~ :1:1", "javascript|(anonymous)|[javascript]|0"},
      {"RegExp:a b.c(d)", "generated|RegExp:a b.c(d)|[generated]|0"},
      {"void shop.Cart$Line.<init>(int, java.lang.String[])", "java|shop.Cart$Line.<init>|[java]|0"},
      {"Lshop/Cart;::add", "java|shop.Cart.add|[java]|0"},
      {"StubRoutines (1)", "generated|StubRoutines (1)|[generated]|0"},
      {"instance class [System.Runtime]System.String [Shop] Shop.Cart::Add(int32[])[QuickJitted]",
       "dotnet|Shop.Cart.Add|Shop|0"}};
  for (const auto& [name, expected] : examples) {
    const auto [module, symbol] = parse_perf_name(name);
    EXPECT_EQ(symbol.language + "|" + symbol.function + "|" + module + "|" + std::to_string(symbol.line),
              expected);
  }
}

}  // namespace
}  // namespace memlog::test
