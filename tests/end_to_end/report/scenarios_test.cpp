// From one command's output to the planted line, and the gates' reports, on real runs.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/programs.h"
#include "support/tracing.h"

namespace memlog::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// `file:N`, for the first line of the program that has the text.
std::string line_with(const Path& program, const std::string& text) {
  const std::string source = read_file(source_path("tests/programs" / program));
  const std::string before = source.substr(0, source.find(text));
  return program.filename().string() + ':' + std::to_string(1 + std::ranges::count(before, '\n'));
}

class Scenario : public testing::Test {
 protected:
  Command launcher(Arguments arguments) const {
    arguments.insert(arguments.begin(), build_path("memlog"));
    return {.arguments = arguments, .folder = scratch_.path(), .environment = {{"COLUMNS", "400"}}};
  }
  std::string text(const Arguments& arguments) const {
    Command command = report_command(scratch_, arguments);
    command.environment["COLUMNS"] = "400";
    return run_ok(command).out;
  }
  /// Runs the command that the text report offers below its first finding.
  std::string follow(const std::string& report) const {
    const size_t start = report.find("memlog-report ") + sizeof "memlog-report";
    return run_ok({{"sh", "-c", "\"$0\" " + report.substr(start, report.find('\n', start) - start),
                    report_program()},
                   scratch_.path()})
        .out;
  }

  Scratch scratch_;
};

TEST_F(Scenario, GrowthIsTracedToItsCallerAndNotToStartUp) {
  const Path program = "scenarios/growth_in_window.c";
  const std::string report = run_ok(launcher({compile(program, {"-O0"})})).err;
  EXPECT_THAT(report, HasSubstr("called from remember (" + line_with(program, "void remember") + ")"));
  const std::string more = follow(report);
  EXPECT_LT(more.find("remember"), more.find("warm"));
}

TEST_F(Scenario, ALeakBehindASharedHelperComesBeforeLargerStartUpData) {
  const Path program = "scenarios/leak_behind_helper.c";
  const std::string line = line_with(program, "LEAK */");
  EXPECT_THAT(run_ok(launcher({compile(program, {"-O0"})})).err, HasSubstr("handle_request (" + line + ")"));
  EXPECT_THAT(text({"--view", "leaks"}), AllOf(HasSubstr("grows steadily"), HasSubstr(line)));
  EXPECT_EQ(summarize(scratch_, {"--since", "ready", "--view", "leaks"}).total.live_bytes, 500 * 64);
}

TEST_F(Scenario, PhasesAreNoFindingAndMarksTellThemApart) {
  const Path program = "scenarios/phases_at_marks.c";
  run_ok(traced(scratch_, {compile(program, {"-O0"})}));
  EXPECT_EQ(report_json(scratch_)["findings"], json::array());
  const Summary window =
      summarize(scratch_, {"--from", "b", "--to", "c", "--sort", "growth", "--by", "line"});
  EXPECT_EQ(window.rows.front().name, line_with(program, "void load_b"));
  EXPECT_EQ(summarize(scratch_, {"--from", "-100ms"}).total.allocations, 0);
}

TEST_F(Scenario, ChurnHasItsTrueCountsAndItsLines) {
  const Path program = "scenarios/churn.cpp";
  const std::string report = run_ok(launcher({compile(program, {"-O2"})})).err;
  EXPECT_THAT(follow(report),
              AllOf(HasSubstr(line_with(program, "push_back") + "  10 steps to 4 KiB a call: reserve"),
                    HasSubstr(line_with(program, "realloc(p") + "  99 steps")));
  const json churn = report_json(scratch_, {"--view", "churn"});
  const auto figures = [&](const char* name) {
    const json row = row_named(churn, name);
    return json{row["short_lived"], row["growth_steps"], row["copied_bytes"]};
  };
  EXPECT_EQ(figures("no_reserve"), (json{55'000, 50'000, 5000 * 4092}));
  EXPECT_EQ(figures("realloc_chain"), (json{50'000, 49'500, 500 * 16 * 99 * 50}));
  EXPECT_EQ(figures("short_lived"), (json{150'000, 0, 0}));
  EXPECT_EQ(figures("two_locals"), (json{100'000, 0, 0}));
}

TEST_F(Scenario, FreeingAndThenAllocatingMoreIsNoRegrowth) {
  const Path source = scratch_.write(
      "sizes.c", "#include <stdlib.h>\nint main(void) { for (int i = 1; i < 50; ++i) free(malloc(i)); }");
  run_ok(traced(scratch_, {compile(source)}));
  EXPECT_EQ(report_json(scratch_, {"--view", "churn"})["total"]["growth_steps"], 0);
}

TEST_F(Scenario, FragmentationIsTracedToTheBlocksThatPin) {
  const Path program = "resident/fragmentation.c";
  run_ok(launcher({"--no-report", "--snapshot", "exit", compile(program)}));
  const json findings = report_json(scratch_)["findings"];
  const json& first = findings.at(0);
  EXPECT_EQ(first["kind"], "fragmentation");
  EXPECT_THAT(first["text"].get<std::string>(),
              AllOf(HasSubstr("note_audit pins"), HasSubstr(line_with(program, "malloc(24)"))));
  EXPECT_THAT(findings.dump(), Not(HasSubstr("growing")));
}

TEST_F(Scenario, AServicesCacheItsHolderAndItsLossLead) {
  const Path program = "graph/service.cpp";
  Background service(launcher({"--snapshot", "exit,200ms", compile(program), "socket"}));
  run_ok({{"python3", source_path("tests/programs/graph/service_client.py"), "socket", "12000", "quit"},
          scratch_.path()});
  EXPECT_THAT(service.wait().err, HasSubstr(line_with(program, "// CACHE")));
  EXPECT_THAT(text({"--sort", "growth", "--top", "1"}), testing::ContainsRegex("\nlookup +0 B +\\+"));
  const json report = report_json(scratch_);
  std::vector<std::string> found;
  for (const json& finding : report["findings"])
    found.push_back(finding["kind"].get<std::string>() + ' ' + finding["row"].get<std::string>());
  EXPECT_THAT(found, testing::ElementsAre("growing lookup", "retained g_cache", "unreachable parse"));
}

TEST_F(Scenario, SLOW_HealthyProgramsHaveNoFindings) {
  const Path workloads = source_path("tests/bench/workloads");
  for (const char* script :
       {"PYTHONMALLOC=malloc python3 $0/documents.py", "sqlite3 :memory: <$0/orders.sql",
        "jq -n '[range(99999) | {a: tostring}] | length'", "g++ -fsyntax-only $0/regex_unit.cpp",
        "seq 500000 | sort -R | uniq | wc", "tar cf - $0/../../unit | xz",
        "perl -e '$h{$_ % 999} = $_ x 9 for 1..1e6'",
        "node -e 'for (let i = 0; i < 2e5; ++i) JSON.parse(JSON.stringify({i}))'",
        "git init -q r; cp -r $0/../../unit r; cd r; git add .; git -c user.name=a -c user.email=a@b commit "
        "-qm a; git log -p",
        "bash -c 'for i in {1..50000}; do x=$((x + i)); done'", "cmake --help-full"}) {
    run_ok(launcher({"--no-report", "--snapshot", "exit", "sh", "-c",
                     std::string("(") + script + ") >/dev/null", workloads}));
    EXPECT_EQ(report_json(scratch_)["findings"], json::array()) << script;
  }
}

class Gates : public Scenario {
 protected:
  /// `name` allocates `count` blocks of 1,000 bytes, in a scope if it has one.
  std::string build(const std::string& name, int count, const std::string& scope = "") {
    const std::string opening = scope.empty() ? "" : "MEMLOG_SCOPE(\"" + scope + "\");";
    return compile(scratch_.write(name + std::to_string(count) + ".c",
                                  "#include <memlog.h>\n#include <stdlib.h>\nvoid " + name + "(void) {" +
                                      opening + "\n  for (int i = 0; i < " + std::to_string(count) +
                                      "; ++i) malloc(1000);\n}\nint main(void) { " + name + "(); }"),
                   {"-O0", "-w"});
  }
  Outcome gate(const std::string& program, const std::string& output) {
    return run(launcher({"--baseline", "base.json", "--max-growth", "10%", "-o", output, program}));
  }
  std::string rendered(const std::string& file) const {
    return run_ok({{"cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", "-e", "strikethrough",
                    scratch_ / file}})
        .out;
  }
};

TEST_F(Gates, ARenamePassesAndGrowthFailsWithItsLine) {
  run_ok(launcher({"-o", "base.json", build("parse", 200)}));
  EXPECT_EQ(gate(build("read_all", 200), "memory.md").status, 0);
  EXPECT_THAT(rendered("memory.md"),
              AllOf(HasSubstr("budget kept</h2>"), HasSubstr("parse is now read_all")));
  EXPECT_EQ(gate(build("parse", 400), "memory.md").status, 1);
  EXPECT_THAT(rendered("memory.md"),
              AllOf(HasSubstr("budget broken</h2>"), HasSubstr("<code>parse400.c:4</code></td>")));
}

TEST_F(Gates, NamesStayTextInMarkdownAndJUnit) {
  run_ok(launcher({"-o", "base.json", build("parse", 1)}));
  const std::string program = build("parse", 400, "<b>*x*|`y` [z](w) @all #1 www.a.org ]]>");
  gate(program, "memory.md");
  const std::string html = rendered("memory.md");
  EXPECT_THAT(html, HasSubstr("<code>&lt;b&gt;*x*|`y` [z](w) @all #1 www.a.org ]]&gt;</code>"));
  EXPECT_THAT(html, Not(testing::ContainsRegex("<(b|em|a)[ >]")));
  EXPECT_THAT(html, HasSubstr("@<!---->all"));

  gate(program, "memory.xml");
  const char* read =
      "import xml.etree.ElementTree as x; s = x.parse('memory.xml').find('testsuite')\n"
      "print(s.get('tests'), s.get('failures'), s.find('testcase/failure').text)";
  EXPECT_THAT(run_ok({{"python3", "-c", read}, scratch_.path()}).out,
              AllOf(testing::StartsWith("1 1 "), HasSubstr("<b>*x*|`y`")));
}

TEST_F(Gates, AReportShowsWhatItsBudgetJudgedOrWhyItCouldNot) {
  run_ok(traced(scratch_, {build("parse", 200)}));
  scratch_.write("known", "leak:parse\n");
  EXPECT_THAT(
      text({"--baseline", "memory.log", "--max-leaked", "0", "--suppressions", "known"}),
      HasSubstr("--max-leaked 0 B is kept. Judged: 0 B never freed, besides 195 KiB that is suppressed"));
  const Outcome unjudged = run(report_command(scratch_, {"--max-unreachable", "0", "--format", "junit"}));
  EXPECT_EQ(unjudged.status, 2);
  EXPECT_THAT(unjudged.out, AllOf(HasSubstr("errors=\"1\""), HasSubstr("no snapshot")));
}

}  // namespace
}  // namespace memlog::test
