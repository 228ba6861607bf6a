// memlog.h, as the programs that include it see it.
#include <nlohmann/json.hpp>

#include "end_to_end/tracer/tracer_test.h"

namespace memlog::test {
namespace {

constexpr char with_tracer[] = "active 1, allocations 3, frees 3, bytes 220\n";
constexpr char without_tracer[] = "active 0, allocations 0, frees 0, bytes 0\n";

struct Build {
  std::string name;
  Arguments compiler;
  bool is_library = false;
};

void PrintTo(const Build& build, std::ostream* stream) { *stream << build.name; }

class HeaderBuild : public TracerTest, public ::testing::WithParamInterface<Build> {
 protected:
  /// Returns the command that runs the result.
  Arguments build(const Arguments& flags = {}) {
    const std::string result = scratch / "annotated";
    run_ok({.arguments = GetParam().compiler + flags +
                         Arguments{"-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Werror", "-fno-builtin",
                                   "-I", source_path("src/include"),
                                   source_path("tests/programs/tracer/annotated.c"), "-o", result}});
    return GetParam().is_library ? Arguments{compile("tracer/load_plugins.c"), result} : Arguments{result};
  }
};

TEST_P(HeaderBuild, works_with_and_without_the_tracer) {
  const Arguments command = build();
  EXPECT_THAT(run_ok({.arguments = command, .folder = scratch.path()}).out, HasSubstr(without_tracer));
  EXPECT_THAT(files_in(), ElementsAre("annotated"));

  EXPECT_THAT(trace(command).out, HasSubstr(with_tracer));
  const Summary summary = summarize(scratch);
  expect_whole(summary);
  const std::map<std::string, int> bytes{
      {"parser", 200}, {"parser/lexer/token", 20}, {"recursive", 5}, {"first", 300}, {"other", 400}};
  for (const auto& [tag, size_bytes] : bytes) {
    EXPECT_EQ(summary.row(tag).allocated_bytes, size_bytes) << tag;
    EXPECT_EQ(summary.row(tag).freed_bytes, size_bytes) << tag;
  }
}

TEST_P(HeaderBuild, compiles_away_when_disabled) {
  EXPECT_THAT(trace(build({"-DMEMLOG_DISABLE"})).out, HasSubstr(without_tracer));
  EXPECT_THAT(summarize(scratch).row_names(), Not(Contains("parser")));
  EXPECT_THAT(run_ok({.arguments = {"nm", "-D", scratch / "annotated"}}).out, Not(HasSubstr("memlog")));
}

INSTANTIATE_TEST_SUITE_P(
    All, HeaderBuild,
    ::testing::Values(
        Build{"c99_pie", {"gcc", "-std=c99", "-O2", "-fPIE", "-pie"}},
        Build{"c99_fixed", {"gcc", "-std=c99", "-O0", "-fno-pie", "-no-pie"}},
        Build{"c99_library", {"gcc", "-std=c99", "-O2", "-DPLUGIN", "-shared", "-fPIC", "-Wl,-z,defs"}, true},
        Build{"cpp11_pie", {"g++", "-xc++", "-std=c++11", "-O0", "-fPIE", "-pie"}},
        Build{"cpp11_fixed", {"g++", "-xc++", "-std=c++11", "-O2", "-fno-pie", "-no-pie", "-flto"}},
        Build{"cpp11_library", {"g++", "-xc++", "-std=c++11", "-O2", "-DPLUGIN", "-shared", "-fPIC"}, true}),
    [](const auto& test) { return test.param.name; });

INSTANTIATE_TEST_SUITE_P(
    SLOW, HeaderBuild,
    ::testing::Values(Build{"c99_clang_fixed", {"clang", "-std=c99", "-O2", "-fno-pie", "-no-pie"}},
                      Build{"cpp20_clang_pie", {"clang++", "-xc++", "-std=c++20", "-O2", "-fPIE", "-pie"}}),
    [](const auto& test) { return test.param.name; });

using Header = TracerTest;

TEST_F(Header, works_in_a_static_program) {
  EXPECT_EQ(run_ok({.arguments = {compile("tracer/annotated.c", {"-static"})}}).out, without_tracer);
}

TEST_F(Header, marks_bound_a_window) {
  trace({compile("tracer/annotated.c")});
  const Summary summary = summarize(scratch, {"--from", "parsed", "--to", "recursed"});
  EXPECT_EQ(summary.total.allocations, 5);
  EXPECT_EQ(summary.row("recursive").allocations, 5);
}

TEST_F(Header, pool_objects_are_in_their_own_view_only) {
  trace({compile("tracer/annotated.c")});
  const Figures nodes = summarize(scratch, {"--view", "pools"}).row("Node");
  EXPECT_EQ(nodes.allocations, 3);
  EXPECT_EQ(nodes.peak_bytes, 3 * 48);
  EXPECT_EQ(nodes.live_bytes, 2 * 48);
  EXPECT_THAT(summarize(scratch).row_names(), Not(Contains("Node")));
}

TEST_F(Header, scopes_follow_threads_exceptions_and_forks) {
  trace({compile("tracer/scoped_threads.cpp")});
  const std::map<std::string, int> counts{
      {"main/failing", 1}, {"worker", 2}, {"main/recovered", 4}, {"main/child", 8}, {"main/parent", 16}};
  for (const auto& [tag, count] : counts) {
    EXPECT_EQ(markers_in(by_size({"--tag", tag})).allocations, count) << tag;
  }
}

TEST_F(Header, scopes_go_with_coroutines_and_queued_tasks) {
  const std::string program = compile("tracer/scoped_coroutines.cpp");
  run_ok({.arguments = {program}});
  run_ok({.arguments = {compile("tracer/scoped_coroutines.cpp", {"-DMEMLOG_DISABLE"})}});
  trace({program});
  const std::map<std::string, int> counts{
      {"request/fetch/body", 1}, {"request/fetch", 4},   {"request", 8}, {"worker", 16},
      {"a/b/c/d", 32},           {"a/b/c/d/queued", 64}, {"pool", 128}};
  for (const auto& [tag, count] : counts) {
    EXPECT_EQ(markers_in(by_size({"--tag", tag})).allocations, count) << tag;
  }
}

TEST_F(Header, scopes_and_their_spans_go_with_fibers) {
  trace({compile("tracer/scoped_fibers.c")}, {{"MEMLOG_SPANS", "*"}});
  const Summary tags = summarize(scratch);
  const std::map<std::string, int> bytes{{"writer/waiting", 1}, {"reader/waiting", 10},
                                         {"writer", 100},       {"reader", 1000},
                                         {"use", 20'000},       {"loop/turn", 20'000}};
  for (const auto& [tag, size_bytes] : bytes) EXPECT_EQ(tags.row(tag).allocated_bytes, size_bytes) << tag;

  // A span's figures include those of the spans that ran inside it.
  const nlohmann::json spans = report_json(scratch, {"--view", "spans"});
  const std::map<std::string, int> span_bytes{
      {"reader", 0}, {"loop/turn", 21'111}, {"loop/turn/reader", 1010}, {"loop/turn/reader/waiting", 10}};
  for (const auto& [name, size_bytes] : span_bytes)
    EXPECT_EQ(row_named(spans, name).at("allocated_bytes"), size_bytes) << name;
}

}  // namespace
}  // namespace memlog::test
