// memlog-report's command line, formats and output files.
#include "support/command.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "support/log_builder.h"
#include "support/tracing.h"
#include "text/version.h"

namespace memlog::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using nlohmann::json;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using testing::UnorderedElementsAre;

const std::string odd_tag = "=a,</svg>\"\x1b\xff";

class ReportCommand : public testing::Test {
 protected:
  ReportCommand() {
    ThreadLog& main = log.start_process({.pid = 41, .parent_pid = 7});
    main.scope("parser").allocate(0x1000, 300);
    log.set_time(15ms);
    main.scope(odd_tag).allocate(0x2000, 200).mark("both").free(0x1000);
    log.set_time(25ms);
    main.exit();
    log.write(scratch / "memory.log");
  }

  Outcome report(const Arguments& arguments, const Environment& environment = {}) const {
    Command command = report_command(scratch, arguments);
    command.environment = environment;
    return run(command);
  }

  /// `$0` is memlog-report.
  Outcome shell(const std::string& script) const {
    return run({{"bash", "-c", script, report_program()}, scratch.path()});
  }

  /// With a terminal as its stdout and stderr.
  Outcome on_terminal(const std::string& arguments, const std::string& setup = "") const {
    return shell("TERM=xterm script -qec \"" + setup + " '$0' " + arguments + "\" /dev/null");
  }

  static void expect_refusal(const Outcome& outcome, const std::string& cause) {
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(outcome.out, "");
  }

  [[nodiscard]] std::vector<std::string> files() const {
    std::vector<std::string> names;
    for (const auto& entry : fs::directory_iterator(scratch.path())) names.push_back(entry.path().filename());
    return names;
  }

  Scratch scratch;
  LogBuilder log;
};

/// Expects each field of `expected`; others may be there too.
void expect_fields(const json& actual, const char* expected) {
  const json fields = json::parse(expected);
  for (const auto& [name, value] : fields.items()) EXPECT_EQ(actual.value(name, json()), value) << name;
}

TEST_F(ReportCommand, PackingSaysThatItIgnoresFilters) {
  EXPECT_THAT(report({"-o", "run.packed", "--tag", "parser"}).err, HasSubstr("holds the whole run"));
  EXPECT_THAT(report({"-o", "run.packed"}).err, Not(HasSubstr("holds the whole run")));
}

TEST_F(ReportCommand, JsonHasEveryPublicField) {
  const json report = report_json(scratch);
  expect_fields(report,
                R"({"schema": 1, "complete": true, "warnings": [], "duration_ms": 25, "interval_ms": 10,
    "peak_mapped_bytes": 0, "peak_rss_bytes": 0, "marks": [{"name": "both", "time_ms": 15, "pid": 41}]})");
  EXPECT_TRUE(report["rss_timeline"].is_array());
  expect_fields(report["processes"][0],
                R"({"pid": 41, "parent": 7, "command": ["./prog"], "allocator": "glibc", "ended": "exit"})");
  expect_fields(report["total"], R"({"allocations": 2, "frees": 1, "allocated_bytes": 500, "freed_bytes": 300,
    "peak_bytes": 500, "peak_ms": 15, "live_bytes": 200, "live_blocks": 1, "unmatched_frees": 0,
    "inherited_frees": 0, "timeline": [300, 200, 200]})");
  expect_fields(report["rows"][0], R"({"name": "parser", "allocations": 1, "frees": 1, "allocated_bytes": 300,
    "freed_bytes": 300, "peak_bytes": 300, "bytes_at_peak": 300, "live_bytes": 0, "live_blocks": 0,
    "growth_bytes": 0, "temporary": 0, "timeline": [300, 0, 0]})");
  EXPECT_EQ(report["rows"][1]["name"], "=a,</svg>\"\x1b\\xff");
}

TEST_F(ReportCommand, JsonMarksTheSumAndListsTheRowsInIt) {
  const json report = report_json(scratch, {"--top", "1", "--by", "size"});
  expect_fields(report["rows"][1], R"({"name": "other", "other": true, "allocated_bytes": 200})");
  expect_fields(report["other_rows"][0], R"({"name": "200", "peak_bytes": 200})");
}

TEST_F(ReportCommand, CsvHasALineForEachStepAndTag) {
  const std::string tag = R"("'=a,</svg>""\x1b\xff")";
  EXPECT_EQ(report({"--format", "csv"}).out, "time_ms,tag,live_bytes\n10,parser,300\n10," + tag +
                                                 ",0\n20,parser,0\n20," + tag + ",200\n25,parser,0\n25," +
                                                 tag + ",200\n");
}

TEST_F(ReportCommand, SvgIsWellFormedAndTagsStayText) {
  const Outcome texts = shell(R"("$0" --format svg | python3 -c '
import sys, xml.etree.ElementTree as xml
for text in xml.parse(sys.stdin.buffer).iter("{http://www.w3.org/2000/svg}text"): print(ascii(text.text))')");
  EXPECT_EQ(texts.status, 0) << texts;
  for (const char* text : {"'parser'", R"('=a,</svg>"\\x1b\\xff')", "'peak 300 B'", "'both'"}) {
    EXPECT_THAT(texts.out, HasSubstr(text));
  }
}

TEST_F(ReportCommand, HelpFitsOneScreenAndLeadsToTheRest) {
  const Outcome help = report({"--help"});
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.out, HasSubstr("Examples:"));
  EXPECT_THAT(help.out, Not(testing::ContainsRegex("[^\n]{81}")));
  for (const Path& command : {report_program(), build_path("memlog")}) {
    EXPECT_LT(std::ranges::count(run_ok({{command, "--help"}}).out, '\n'), 24);
    EXPECT_THAT(run_ok({{command, "--help-all"}}).out,
                testing::AllOf(HasSubstr("--noise-count"), Not(testing::ContainsRegex("[^\n]{81}"))));
  }
  EXPECT_EQ(report({"--version"}).out, std::string("memlog-report ") + text::version + "\n");
}

TEST_F(ReportCommand, TakesValuesInAnyCaseAndALogAfterAnyFlag) {
  fs::rename(scratch / "memory.log", scratch / "a.log");
  const Outcome outcome = report({"--format", "JSON", "--view", "Heap", "--sort", "AT-PEAK", "--interval",
                                  "5MS", "--max-peak", "1KIB", "--stacks", "--tag", "pars*", "a.log"});
  ASSERT_EQ(outcome.status, 0) << outcome;
  expect_fields(json::parse(outcome.out),
                R"({"sort": "at-peak", "interval_ms": 5, "selection": ["--tag=pars*"]})");
  EXPECT_EQ(report({"--stacks", "a.log"}).status, 0);
}

TEST_F(ReportCommand, WrongUsageNamesTheFlagAndWhatItTakes) {
  expect_refusal(report({"--by", "colour"}), "--by takes one of tag, function");
  expect_refusal(report({"--top", "-1"}), "--top");
  expect_refusal(report({"--top", "99999999999999999999"}), "--top takes a whole number");
  expect_refusal(report({"--stacks=many"}), "--stacks takes a whole number");
  expect_refusal(report({"--interval", "10"}), "with its unit");
  expect_refusal(report({"--max-peak", "1X"}), "--max-peak takes a size");
  expect_refusal(report({"--max-growth", "5%"}), "needs --baseline");
  expect_refusal(report({"--frobnicate"}), "--frobnicate");
  expect_refusal(report({"--from", "nowhere"}), "nowhere");
  expect_refusal(report({"missing.log"}), "missing.log");
  expect_refusal(report({"--baseline", "missing.json"}),
                 "missing.json: cannot read the baseline: No such file");
}

TEST_F(ReportCommand, ACutOffLogGivesAReportAndAWarningButPassesNoBudget) {
  scratch.write("cut.log", log.bytes().substr(0, format::block_bytes + 100));
  const Outcome outcome = report({"cut.log"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("warning:"));
  EXPECT_THAT(outcome.err, HasSubstr("warning:"));
  EXPECT_EQ(report({"cut.log", "--max-peak", "1G"}).status, 2);
  EXPECT_EQ(report({"cut.log", "--max-leaked", "0"}).status, 2);
  ASSERT_EQ(report({"cut.log", "-o", "cut.json"}).status, 0);
  for (const std::string baseline : {"cut.log", "cut.json"}) {
    const Outcome gate = report({"--baseline", baseline, "--max-growth", "10%"});
    EXPECT_EQ(gate.status, 2);
    EXPECT_THAT(gate.err, HasSubstr(baseline + ": events were lost"));
  }
}

TEST_F(ReportCommand, ABudgetAllowsItsLimitAndNamesTheTagPastIt) {
  EXPECT_EQ(report({"--max-peak", "500", "--max-leaked", "200"}).status, 0);
  const Outcome peak = report({"--max-peak", "499"});
  EXPECT_EQ(peak.status, 1);
  EXPECT_THAT(peak.err, HasSubstr("most held by parser (300 B)"));
  EXPECT_EQ(report({"--max-peak", "499", "--view", "leaks"}).status, 1);
  const Outcome leak = report({"--max-leaked", "199"});
  EXPECT_EQ(leak.status, 1);
  EXPECT_THAT(leak.err, HasSubstr(R"(most held by =a,</svg>"\x1b\xff (200 B))"));
}

TEST_F(ReportCommand, TheExtensionPicksTheFormatUnlessOneIsNamed) {
  EXPECT_EQ(report({"-o", "a.CSV"}).out, "");
  EXPECT_THAT(read_file(scratch / "a.CSV"), StartsWith("time_ms,"));
  report({"-o", "a.CSV", "--format", "svg"});
  EXPECT_THAT(read_file(scratch / "a.CSV"), StartsWith("<svg"));
  expect_refusal(report({"-o", "a.pdf"}), "add --format");
}

TEST_F(ReportCommand, NeverOverwritesAnInputByAnyName) {
  fs::create_directory(scratch / "logs");
  fs::create_hard_link(scratch / "memory.log", scratch / "logs/hard");
  fs::create_symlink("memory.log", scratch / "soft.txt");
  for (const char* name : {"memory.log", "./logs/../memory.log", "logs/hard", "soft.txt"}) {
    expect_refusal(report({"-o", name}), "will not overwrite");
  }
  expect_refusal(report({"logs", "-o", "logs/hard"}), "will not overwrite");
  expect_refusal(shell(R"("$0" >>memory.log)"), "will not overwrite");
  EXPECT_EQ(read_file(scratch / "memory.log"), log.bytes());

  report({"-o", "base.json"});
  expect_refusal(report({"--baseline", "base.json", "-o", "base.json"}), "will not overwrite");
  scratch.write("rules.txt", "a = b\n");
  expect_refusal(report({"--rules", "rules.txt", "-o", "rules.txt"}), "will not overwrite");
}

TEST_F(ReportCommand, AFailureLeavesTheEarlierFileAndNothingElse) {
  scratch.write("out.csv", "earlier");
  expect_refusal(report({"missing.log", "-o", "out.csv"}), "missing.log");
  expect_refusal(shell(R"(ulimit -f 1; "$0" --interval 10us -o out.csv)"),
                 "out.csv: cannot write: File too large");
  EXPECT_EQ(read_file(scratch / "out.csv"), "earlier");
  EXPECT_THAT(files(), UnorderedElementsAre("memory.log", "out.csv"));
}

TEST_F(ReportCommand, OutputThatCannotBeWrittenIsAnError) {
  expect_refusal(shell(R"("$0" >/dev/full)"), "stdout: cannot write: No space left");
  expect_refusal(shell(R"("$0" >&-)"), "stdout: cannot write");
  expect_refusal(report({"-o", "missing/a.json"}), "missing/a.json: cannot write: No such file");
  fs::create_directory(scratch / "folder");
  expect_refusal(report({"-o", "folder"}), "Is a directory");
}

TEST_F(ReportCommand, WritesThroughPipesAndLinksWithoutReplacingThem) {
  EXPECT_THAT(shell(R"(mkfifo pipe.csv; "$0" -o pipe.csv & cat pipe.csv; wait)").out, StartsWith("time_ms,"));
  EXPECT_TRUE(fs::is_fifo(scratch / "pipe.csv"));

  EXPECT_THAT(shell(R"(echo first >kept; "$0" -o /dev/stdout >>kept; cat kept)").out,
              StartsWith("first\n./prog"));

  fs::permissions(scratch.write("private", ""), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("private", scratch / "link.csv");
  report({"-o", "link.csv"});
  EXPECT_TRUE(fs::is_symlink(scratch / "link.csv"));
  EXPECT_THAT(read_file(scratch / "private"), StartsWith("time_ms,"));
  EXPECT_EQ(fs::status(scratch / "private").permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(ReportCommand, UsesColourOnlyOnATerminalThatWantsIt) {
  EXPECT_THAT(report({}).out, Not(HasSubstr("\x1b")));
  EXPECT_THAT(report({"--color", "always"}).out, HasSubstr("\x1b["));
  EXPECT_THAT(on_terminal("").out, HasSubstr("\x1b["));
  EXPECT_THAT(on_terminal("", "NO_COLOR=1").out, testing::AllOf(HasSubstr("parser"), Not(HasSubstr("\x1b"))));
}

TEST_F(ReportCommand, TakesItsWidthFromTheTerminalOrColumns) {
  const auto has_width = [](int columns) {
    return testing::AllOf(testing::ContainsRegex("[^\r\n]{" + std::to_string(columns) + "}"),
                          Not(testing::ContainsRegex("[^\r\n]{" + std::to_string(columns + 1) + "}")));
  };
  EXPECT_THAT(report({}, {{"COLUMNS", "47"}, {"LC_ALL", "C"}}).out, has_width(47));
  EXPECT_THAT(on_terminal("--color never", "stty cols 61; LC_ALL=C").out, has_width(61));
}

TEST_F(ReportCommand, KeepsBinaryFormatsOffATerminal) {
  const Outcome outcome = on_terminal("--format pprof");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.out, HasSubstr("is binary"));
}

TEST_F(ReportCommand, RunningOutOfMemoryIsAMessage) {
  // Always the plain build: a sanitizer can't start in so little address space.
  const Outcome outcome =
      run({{"bash", "-c",
            R"({ echo {; head -c 200M /dev/zero; } | { ulimit -v 100000; "$0" --baseline /dev/stdin; })",
            build_path("memlog-report")},
           scratch.path()});
  expect_refusal(outcome, "out of memory");
}

}  // namespace
}  // namespace memlog::test
