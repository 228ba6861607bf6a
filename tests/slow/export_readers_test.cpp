// Each export of a real run, opened by a reader that is not ours, has the totals of the JSON report.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/programs.h"
#include "support/tracing.h"

namespace memlog::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

const std::string awkward_tag = "a \"query\"; #1, take 2";

/// Holds two runs of store.cpp: memory.log, and second.log.
const Scratch& runs() {
  static const Scratch scratch;
  for (const char* log : {"memory.log", "second.log"}) {
    if (exists(scratch / log)) continue;
    run_ok(traced(scratch, {compile("time/store.cpp")},
                  {{"MEMLOG_FILE", log}, {"MEMLOG_SPANS", "*"}, {"MEMLOG_CPU_HZ", "1000"}}));
  }
  return scratch;
}

/// The file's name picks the format.
void export_to(const std::string& file, const Arguments& question) {
  run_ok(report_command(runs(), Arguments{"-o", file} + question));
}

std::string output_of(const Arguments& arguments) {
  const Outcome outcome = run_ok({.arguments = arguments, .folder = runs().path()});
  EXPECT_EQ(outcome.err, "") << arguments.front();
  return outcome.out;
}

/// The number that follows `label`, whose digits may be grouped by commas.
int64_t number_after(const std::string& text, const std::string& label) {
  const size_t at = text.find(label);
  if (at == std::string::npos) throw std::runtime_error("no '" + label + "' in: " + text.substr(0, 4000));
  std::string rest = text.substr(at + label.size(), 40);
  std::erase(rest, ',');
  return std::stoll(rest);
}

std::string pprof(const Arguments& flags) {
  // Go keeps a build cache even to start a tool, and the home folder may not be writable.
  return output_of(Arguments{"env", "GOCACHE=" + (runs() / "go").string(), "go", "tool", "pprof"} + flags +
                   Arguments{"profile.pb.gz"});
}

int64_t pprof_total(const std::string& type, const std::string& unit, const Arguments& flags = {}) {
  const std::string top =
      pprof(Arguments{"-top", "-nodefraction=0", "-sample_index=" + type, "-unit=" + unit} + flags);
  return number_after(top, "Showing nodes accounting for ");
}

std::string flame_graph(const Arguments& question) {
  export_to("stacks.folded", question);
  return output_of({"perl", "/usr/share/perl5/Devel/NYTProf/flamegraph.pl", "--minwidth=0", "stacks.folded"});
}

json read_by_devtools(const Arguments& question) {
  export_to("run.trace.json", question);
  return json::parse(output_of({"node", source_path("tests/page/read_trace.js"), "run.trace.json"}));
}

struct Question {
  const char* name;
  Arguments arguments;
};

class MemoryExport : public testing::TestWithParam<Question> {
 protected:
  const Arguments& question_ = GetParam().arguments;
  const Summary summary_ = summarize(runs(), question_);
  const Figures& total_ = summary_.total;
};

INSTANTIATE_TEST_SUITE_P(Of, MemoryExport,
                         testing::Values(Question{"TheHeap", {}}, Question{"Mappings", {"--view", "mapped"}},
                                         Question{"Pools", {"--view", "pools"}},
                                         Question{"Leaks", {"--view", "leaks"}},
                                         Question{"AWindow", {"--from", "loaded"}},
                                         Question{"ATag", {"--tag", "load*", "--by", "size"}},
                                         Question{"AThread", {"--thread", "querier"}},
                                         Question{"TwoLogs", {"memory.log", "second.log"}}),
                         [](const auto& info) { return info.param.name; });

TEST_P(MemoryExport, HasTheTotalsInPprof) {
  ASSERT_GT(total_.allocations, 0);
  export_to("profile.pb.gz", question_);
  EXPECT_EQ(pprof_total("alloc_objects", "count"), total_.allocations);
  EXPECT_EQ(pprof_total("alloc_space", "B"), total_.allocated_bytes);
  EXPECT_EQ(pprof_total("inuse_objects", "count"), total_.live_blocks);
  EXPECT_EQ(pprof_total("inuse_space", "B"), total_.live_bytes);
}

TEST_P(MemoryExport, HasTheTotalsInAFlameGraph) {
  EXPECT_EQ(number_after(flame_graph(question_), "<title>all ("), total_.peak_bytes);
  EXPECT_EQ(number_after(flame_graph(question_ + Arguments{"--sort", "allocated"}), "<title>all ("),
            total_.allocated_bytes);
}

TEST_P(MemoryExport, HasThePeakAndTheTimelineInMsPrint) {
  export_to("massif.out.1", question_);
  const std::string text = output_of({"ms_print", "massif.out.1"});
  const size_t peak_mark = text.find(" (peak)");
  ASSERT_NE(peak_mark, std::string::npos) << text;
  const int64_t peak_number = std::stoll(text.substr(text.find_last_of("[ ", peak_mark - 1) + 1, 9));

  std::vector<int64_t> steps;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    std::erase(line, ',');
    int64_t number = 0;
    int64_t milliseconds = 0;
    int64_t bytes = 0;
    if (!(std::istringstream(line) >> number >> milliseconds >> bytes)) continue;
    if (number == peak_number) {
      EXPECT_EQ(bytes, total_.peak_bytes);
    } else {
      steps.push_back(bytes);
    }
  }
  // A run, unlike a window, has a first snapshot at time 0.
  if (question_.empty() || question_.front() != "--from") steps.erase(steps.begin());
  EXPECT_EQ(steps, total_.timeline);
}

TEST(Pprof, LabelsSamplesWithTheirTagAndNamesTheirLines) {
  export_to("profile.pb.gz", {});
  EXPECT_EQ(pprof_total("alloc_objects", "count", {"-tagfocus=tag=^load/row$"}), 50);
  EXPECT_THAT(pprof({"-tags", "-sample_index=alloc_space"}), HasSubstr(awkward_tag));
  EXPECT_THAT(pprof({"-top", "-lines", "-unit=B"}),
              ContainsRegex("\n +4321B .* leak_settings .*store.cpp:14"));
}

TEST(Pprof, HoldsCpuSamples) {
  const json report = report_json(runs(), {"--view", "cpu"});
  ASSERT_GT(report.at("samples"), 0);
  export_to("profile.pb.gz", {"--view", "cpu"});
  EXPECT_EQ(pprof_total("samples", "count"), report.at("samples"));
  EXPECT_NEAR(pprof_total("cpu", "ns"), report.at("cpu_ms").get<double>() * 1e6, 1);
}

TEST(Pprof, HoldsSpans) {
  export_to("profile.pb.gz", {"--view", "spans"});
  EXPECT_EQ(pprof_total("calls", "count", {"-tagfocus=tag=^load/row$"}), 50);
  EXPECT_EQ(pprof_total("alloc_space", "B"), summarize(runs()).total.allocated_bytes);
}

TEST(Folded, PutsScopesAtTheRootAndFunctionsAbove) {
  const std::string svg = flame_graph({"--sort", "count"});
  EXPECT_EQ(number_after(svg, "<title>load/row ("), 50);
  EXPECT_EQ(number_after(svg, "<title>make_row ("), 50);
  EXPECT_EQ(number_after(svg, "<title>leak_settings ("), 1);
}

TEST(Folded, HoldsCpuSamplesAndSpans) {
  EXPECT_EQ(number_after(flame_graph({"--view", "cpu"}), "<title>all ("),
            report_json(runs(), {"--view", "cpu"}).at("samples"));
  EXPECT_NEAR(number_after(flame_graph({"--view", "spans"}), "<title>load ("),
              row_named(report_json(runs(), {"--view", "spans"}), "load").at("total_ms").get<double>() * 1e6,
              1);
}

TEST(Massif, ShowsWhoHeldThePeak) {
  export_to("massif.out.1", {});
  const std::string text = output_of({"ms_print", "massif.out.1"});
  EXPECT_THAT(
      text, ContainsRegex(
                "\\(500,000B\\) 0x0: load\n[| ]*->[0-9.]+% \\(500,000B\\) 0x[0-9A-F]+: load \\(store.cpp:"));
  EXPECT_THAT(text, HasSubstr("1, take 2"));
}

/// Compares the engine's trees with the spans view, path by path.
void expect_the_spans_view(const Arguments& question) {
  struct Sums {
    int64_t calls = 0;
    int64_t allocations = 0;
    int64_t bytes = 0;
    double milliseconds = 0;
  };
  std::map<std::string, Sums> read;
  for (const json& entry : read_by_devtools(question)) {
    if (entry.at("category") != "span" && entry.at("category") != "process") continue;
    Sums& sums = read[entry.at("path")];
    ++sums.calls;
    sums.allocations += entry.at("args").at("allocations").get<int64_t>();
    sums.bytes += entry.at("args").at("allocated_bytes").get<int64_t>();
    sums.milliseconds += entry.at("microseconds").get<double>() / 1000;
  }
  const json report = report_json(runs(), question + Arguments{"--view", "spans"});
  for (const json& row : report.at("rows")) {
    Sums& sums = read[row.at("name")];
    sums.calls -= row.at("calls").get<int64_t>();
    sums.allocations -= row.at("allocations").get<int64_t>();
    sums.bytes -= row.at("allocated_bytes").get<int64_t>();
    sums.milliseconds -= row.at("total_ms").get<double>();
  }
  EXPECT_GE(read.size(), 2);
  for (const auto& [path, difference] : read) {
    EXPECT_EQ(difference.calls, 0) << path;
    EXPECT_EQ(difference.allocations, 0) << path;
    EXPECT_EQ(difference.bytes, 0) << path;
    EXPECT_NEAR(difference.milliseconds, 0, 100 * 125e-6) << path;  // At most 100 calls, each rounded.
  }
}

TEST(Chrome, HasTheSpansOfSeveralLogsInDevTools) { expect_the_spans_view({"memory.log", "second.log"}); }

TEST(Chrome, NestsSpansThatAWindowCutsToTheSameLength) {
  const double loaded_ms = report_json(runs()).at("marks").at(0).at("time_ms");
  const auto before_mark = [&](double ms) { return std::to_string(loaded_ms - ms) + "ms"; };
  expect_the_spans_view({"--from", before_mark(20), "--to", before_mark(10)});
}

TEST(Chrome, NamesProcessesThreadsMarksAndChildren) {
  const json entries = read_by_devtools({});
  const auto entry = [&](const std::string& path) {
    const auto found = std::ranges::find(entries, json(path), [](const json& e) { return e.at("path"); });
    return found == entries.end() ? throw std::runtime_error("no " + path) : *found;
  };
  EXPECT_EQ(entry(awkward_tag).at("thread"), "querier");
  EXPECT_THAT(entry("load").at("command").get<std::string>(), HasSubstr("store"));
  EXPECT_EQ(entry("load").at("args").at("children").at("row").at("calls"), 50);
  EXPECT_NE(entry("save").at("pid"), entry("load").at("pid"));
  EXPECT_EQ(entry("loaded").at("category"), "mark");
}

// DevTools draws no counters, so these are read from the file.
TEST(Chrome, HasACounterForEachTopTagAndForRss) {
  export_to("run.trace.json", {"--top", "3"});
  std::map<std::string, int64_t> highest;
  const json trace = json::parse(read_file(runs() / "run.trace.json"));
  for (const json& event : trace.at("traceEvents")) {
    if (event.at("ph") != "C") continue;
    int64_t& bytes = highest[event.at("name")];
    bytes = std::max<int64_t>(bytes, event.at("args").at("bytes"));
  }
  const Summary summary = summarize(runs(), {"--top", "3"});
  EXPECT_EQ(highest.at("heap peak"), summary.total.peak_bytes);
  EXPECT_GT(highest.at("RSS"), 0);
  for (const Figures& row : summary.rows)
    EXPECT_EQ(highest.at("heap: " + row.name), std::ranges::max(row.timeline));
  EXPECT_EQ(highest.size(), summary.rows.size() + 3);
}

TEST(Chrome, KeepsToTheFilters) {
  export_to("run.trace.json", {"--thread", "querier"});
  EXPECT_THAT(read_file(runs() / "run.trace.json"), Not(HasSubstr("\"load\"")));
  export_to("run.trace.json", {"--tag", "save"});
  EXPECT_THAT(read_file(runs() / "run.trace.json"),
              testing::AllOf(HasSubstr("\"save\""), Not(HasSubstr("\"row\""))));
}

TEST(Nit, ReadsBackToTheSameRows) {
  for (const char* view : {"heap", "mapped", "pools"}) {
    SCOPED_TRACE(view);
    export_to("run.nit", {"--view", view});
    const Summary original = summarize(runs(), {"--view", view});
    const Summary copy = summarize(runs(), {"run.nit"});
    EXPECT_EQ(copy.row_names(), original.row_names());
    EXPECT_EQ(copy.duration_ms, original.duration_ms);
    for (const auto figure : {&Figures::allocations, &Figures::frees, &Figures::allocated_bytes,
                              &Figures::freed_bytes, &Figures::peak_bytes, &Figures::live_bytes}) {
      EXPECT_EQ(copy.total.*figure, original.total.*figure);
      for (const Figures& row : original.rows) EXPECT_EQ(copy.row(row.name).*figure, row.*figure) << row.name;
    }
  }
}

}  // namespace
}  // namespace memlog::test
