// What is lost and who holds the rest, in programs whose truth is known.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <iterator>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/programs.h"
#include "support/tracing.h"

namespace memlog::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

Arguments words_of(const std::string& text) {
  std::istringstream in(text);
  return {std::istream_iterator<std::string>(in), {}};
}

std::vector<std::string> each(const json& list, const char* field) {
  std::vector<std::string> values;
  for (const json& item : list) values.push_back(item.value(field, ""));
  return values;
}

/// Unreachable bytes and blocks, direct bytes, and bytes on cycles.
std::vector<int64_t> lost(const json& row) {
  return {row.at("unreachable_bytes"), row.at("unreachable_blocks"), row.at("direct_bytes"),
          row.at("cycle_bytes")};
}

class Shapes : public testing::Test {
 protected:
  void trace(const std::string& steps, const Environment& settings = {{"MEMLOG_SNAPSHOT", "exit"}}) {
    Arguments command = words_of(steps);
    command.insert(command.begin(), compile("graph/shapes.cpp"));
    const Outcome outcome = run(traced(scratch, command, settings));
    ASSERT_EQ(outcome.status,
              steps.ends_with(" die") && steps.find("split") == std::string::npos ? 128 + SIGKILL : 0)
        << outcome;
  }
  json leaks(const std::string& flags = "") {
    return report_json(scratch, words_of("--view leaks " + flags));
  }
  json holders(const std::string& flags = "") {
    return report_json(scratch, words_of("--view holders " + flags));
  }
  Outcome report(const std::string& flags) { return run(report_command(scratch, words_of(flags))); }

  Scratch scratch;
};

const std::string all_kept =
    "keep_list keep_twice keep_by_interior keep_in_slack keep_locally keep_in_mapping keep_shapes "
    "start_thread";

TEST_F(Shapes, LostBlocksLeadDirectBeforeCyclesBeforeIndirect) {
  trace(all_kept + " lose_single lose_parent lose_cycle lose_self");
  const json all = leaks("--stacks");
  const json& rows = all["rows"];
  EXPECT_THAT(each(json(rows.begin(), rows.begin() + 6), "name"),
              ElementsAre("lose_parent", "lose_self", "lose_single", "lose_cycle", "make_leaf", "make_item"));
  EXPECT_THAT(lost(rows[0]), ElementsAre(100, 1, 100, 0));
  EXPECT_THAT(lost(rows[1]["stacks"][0]), ElementsAre(56, 1, 56, 0));
  EXPECT_THAT(lost(rows[3]), ElementsAre(104 + 200, 2, 0, 104 + 200));
  EXPECT_THAT(lost(rows[4]), ElementsAre(3000, 1, 0, 0));
  EXPECT_THAT(lost(all["total"]), ElementsAre(3500, 6, 196, 304));
  EXPECT_THAT(lost(leaks("--top 1")["rows"][1]), ElementsAre(3400, 5, 96, 304));
  ASSERT_EQ(all["cycles"].size(), 1);
  EXPECT_THAT(each(all["cycles"][0]["members"], "type"), ElementsAre("Square", "Circle"));
  EXPECT_THAT(report("--view leaks").out,
              ContainsRegex("lose_parent.*1 cycle.*Square.*Circle.*Not lost.*make_item"));
  EXPECT_THAT(report("--view leaks --format folded").out,
              ContainsRegex("\\(unreachable\\);[^\n]*make_leaf 3000\n"));
}

TEST_F(Shapes, ASuppressionHidesWhatItsBlocksReach) {
  scratch.write("known", "leak:^lose_parent$\n");
  // make_leaf's stack has lose_parent too, unless only the innermost frame is kept.
  trace("lose_parent lose_single", {{"MEMLOG_SNAPSHOT", "exit"}, {"MEMLOG_DEPTH", "1"}});
  const json rest = leaks("--suppressions known --tag lose_* --tag make_*");
  EXPECT_THAT(each(rest["rows"], "name"), ElementsAre("lose_single"));
  EXPECT_EQ(rest["suppressed_bytes"], 3100);
  EXPECT_EQ(report("--suppressions known --max-unreachable 40").status, 0);
}

TEST_F(Shapes, ABlockThatIsFreedLaterWasNotLost) {
  trace("encode @hidden free_encoded", {});
  const json all = leaks();
  EXPECT_EQ(all["total"]["unreachable_blocks"], 0);
  EXPECT_EQ(all["reachability"]["freed_later_bytes"], 1200);
}

TEST_F(Shapes, EachRootRetainsWhatOnlyItReaches) {
  trace(all_kept + " lose_single");
  const json all = holders();
  const auto retained = [&](const std::string& name) { return row_named(all, name)["retained_bytes"]; };
  // The thread's stack points at the list too.
  EXPECT_EQ(retained("g_list"), 10 * (32 + 1000));
  EXPECT_EQ(retained("g_left"), 16);
  EXPECT_EQ(retained("g_right"), 24);
  EXPECT_EQ(retained("g_inside"), 600);
  EXPECT_EQ(retained("g_slack"), 9 + 700);
  EXPECT_EQ(retained("thread-locals of the main thread"), 800);
  EXPECT_EQ(retained("mapping made by keep_in_mapping"), 900);
  EXPECT_EQ(retained("stack of thread sitter"), 1300);
  EXPECT_EQ(all["reachability"]["unreached_bytes"], 40);
  EXPECT_EQ(all["total"]["retained_bytes"].get<int64_t>() + 40, summarize(scratch).total.live_bytes);

  const json nodes = row_named(all, "g_list")["children"].at(0);
  EXPECT_EQ(nodes["name"], "keep_list");
  EXPECT_EQ(nodes["retained_blocks"], 20);
  EXPECT_EQ(nodes["children"].at(0)["name"], "make_item");
  EXPECT_EQ(nodes["children"].at(0)["retained_bytes"], 10000);

  const json common = holders("--tag make_common")["rows"];
  EXPECT_THAT(each(common, "name"), ElementsAre("shared"));
  EXPECT_EQ(common[0]["retained_bytes"], 5000);
  EXPECT_THAT(common[0]["shared_by"], UnorderedElementsAre("g_left", "g_right"));
  EXPECT_EQ(row_named(holders("--tag make_item"), "g_list")["retained_bytes"], 10000);
  EXPECT_THAT(report("--view holders --format csv").out, HasSubstr("\ng_list,global,10320,20,\n"));
  EXPECT_THAT(report("--view holders --format folded").out, ContainsRegex("g_list;[^\n]*make_item 10000\n"));
  EXPECT_EQ(report("--view holders --format svg").status, 2);
}

TEST_F(Shapes, VtablesGiveTypesInEveryView) {
  trace("keep_shapes @full free_shapes keep_shapes free_shapes lose_cycle");
  EXPECT_EQ(summarize(scratch, {"--by", "type"}).row("Square").allocations, 3 + 3 + 1);
  EXPECT_THAT(lost(row_named(leaks("--by type"), "Circle")), ElementsAre(104, 1, 0, 104));
  const json squares = row_named(holders("--by type --at full"), "g_shapes")["children"].at(0);
  EXPECT_EQ(squares["name"], "Square");
  EXPECT_EQ(squares["children"].at(0)["name"], "Circle");
  EXPECT_EQ(squares["children"].at(0)["retained_bytes"], 2 * 104);
}

TEST_F(Shapes, AtChoosesASnapshotAndHoldersGrowFromTheFirst) {
  trace("grow @one grow lose_single wait_a_little @two grow grow lose_single wait_a_little @three", {});
  EXPECT_THAT(each(leaks()["snapshots"], "name"), ElementsAre("one", "two", "three"));
  EXPECT_EQ(leaks()["total"]["unreachable_bytes"], 80);
  EXPECT_EQ(leaks("--at two")["total"]["unreachable_bytes"], 40);
  EXPECT_EQ(leaks("--at 1")["total"]["unreachable_bytes"], 0);
  EXPECT_EQ(leaks("--to two")["total"]["unreachable_bytes"], 40);
  const auto growth = [&](const std::string& flags) {
    return row_named(holders(flags), "g_growing")["growth_bytes"];
  };
  EXPECT_EQ(growth(""), 30000);
  EXPECT_EQ(growth("--from two"), 20000);
  EXPECT_EQ(growth("--from one --to two"), 10000);
  EXPECT_EQ(growth("--at " + leaks()["snapshots"][1]["time_ms"].dump() + "ms"), 10000);
  const Outcome unknown = report("--view holders --at four");
  EXPECT_EQ(unknown.status, 2);
  EXPECT_THAT(unknown.err, HasSubstr("'one', 'two', 'three'"));

  ASSERT_EQ(report("--view holders --at one -o one.json").status, 0);
  const Outcome compared = report("--view holders --baseline one.json --max-growth 10%");
  EXPECT_EQ(compared.status, 1);
  EXPECT_THAT(compared.err, HasSubstr("g_growing grew past --max-growth 10%: retained +300.0%"));
}

TEST_F(Shapes, APackedLogGivesTheSameAnswersWithoutTheProgram) {
  std::filesystem::copy(compile("graph/shapes.cpp"), scratch / "shapes");
  run_ok(traced(scratch, words_of("./shapes grow @early " + all_kept + " lose_parent lose_cycle"),
                {{"MEMLOG_SNAPSHOT", "exit"}}));
  const std::vector<std::string> questions{"--view leaks", "--view holders --by type", "--by type",
                                           "--view holders --at early"};
  std::vector<json> answers;
  for (const std::string& question : questions) answers.push_back(report_json(scratch, words_of(question)));
  ASSERT_EQ(report("-o run.memlog").status, 0);
  std::filesystem::remove(scratch / "shapes");
  for (size_t i = 0; i < questions.size(); ++i)
    EXPECT_EQ(json::diff(answers[i], report_json(scratch, words_of("run.memlog " + questions[i]))),
              json::array());
}

TEST_F(Shapes, WhatBlocksUnknownToTheLogHoldIsNotLost) {
  for (const char* steps : {"keep_list split hang_from_list lose_single",
                            "pause_recording keep_list resume_recording hang_from_list lose_single"}) {
    trace(steps);
    const json all = leaks();
    EXPECT_THAT(lost(all["total"]), ElementsAre(40, 1, 40, 0)) << steps;
    EXPECT_EQ(all["reachability"]["is_least"], true);
    EXPECT_THAT(report("--view leaks").out, HasSubstr("at least 40 B"));
    EXPECT_EQ(row_named(holders("--tag hang_from_list"), "blocks that the log lacks")["retained_bytes"],
              1100);
  }
}

TEST_F(Shapes, ProcessesAddUpAndOneWithoutASnapshotFailsAStrictBudget) {
  trace("lose_single split lose_parent");
  EXPECT_EQ(leaks()["total"]["unreachable_bytes"], 3140);
  EXPECT_EQ(leaks("--process " + leaks()["processes"][0]["pid"].dump())["total"]["unreachable_bytes"], 40);

  trace("lose_single split lose_parent die");
  EXPECT_EQ(leaks()["reachability"]["unjudged_processes"], 1);
  const Outcome lenient = report("--format json --max-unreachable 40");
  EXPECT_EQ(lenient.status, 0);
  EXPECT_THAT(lenient.err, HasSubstr("1 process has blocks and no snapshot"));
  EXPECT_EQ(report("--max-unreachable 40 --strict").status, 2);
}

TEST_F(Shapes, WithoutPointersNothingIsClaimed) {
  for (const auto& [settings, reason] :
       {std::pair<Environment, std::string>{{}, "no snapshot"},
        {{{"MEMLOG_SNAPSHOT", "exit"}, {"MEMLOG_SAMPLE", "64"}}, "sampled"}}) {
    trace("keep_list lose_parent", settings);
    EXPECT_FALSE(leaks()["total"].contains("unreachable_bytes"));
    EXPECT_EQ(holders()["rows"], json::array());
    EXPECT_THAT(holders()["warnings"].dump(), HasSubstr(reason));
    for (const char* flags : {"--view leaks", "--view holders"})
      EXPECT_THAT(report(flags).out, HasSubstr(reason));
    for (const char* flags : {"--max-unreachable 1G", "--format heapsnapshot"}) {
      const Outcome refused = report(flags);
      EXPECT_EQ(refused.status, 2);
      EXPECT_THAT(refused.err, HasSubstr(reason == "sampled" ? reason : "--snapshot exit"));
    }
  }
}

TEST_F(Shapes, TheLauncherGatesOnLostBytes) {
  const auto gate = [&](const std::string& flags) {
    return run({.arguments = words_of(build_path("memlog").string() + " " + flags + " " +
                                      compile("graph/shapes.cpp") + " keep_list lose_parent"),
                .folder = scratch.path()});
  };
  EXPECT_EQ(gate("--max-unreachable 3100 --view leaks -o before.json").status, 0);
  const Outcome over = gate("--max-unreachable 3099");
  EXPECT_EQ(over.status, 1);
  EXPECT_THAT(over.err, AllOf(HasSubstr("3,100 B unreachable is past"), HasSubstr("shapes.cpp:")));
  EXPECT_EQ(gate("--max-unreachable 0 --tag keep_list").status, 0);
  const Outcome compared = gate("--max-unreachable 0 --view leaks --baseline before.json --max-growth 5%");
  EXPECT_EQ(compared.status, 1);
  EXPECT_THAT(compared.err, ContainsRegex("unreachable +3.03 KiB .* 3.03 KiB"));
}

TEST_F(Shapes, SLOW_DevToolsAgreesOnRetainedSizes) {
  trace(all_kept + " lose_parent lose_cycle");
  ASSERT_EQ(report("-o run.heapsnapshot").status, 0);
  const Outcome read =
      run_ok({.arguments = {"node", source_path("tests/page/read_heapsnapshot.js"), "run.heapsnapshot"},
              .folder = scratch.path()});
  EXPECT_EQ(read.err, "");
  const json theirs = json::parse(read.out);
  EXPECT_EQ(theirs["total_bytes"], summarize(scratch).total.live_bytes);
  EXPECT_EQ(theirs["classes"]["Square"]["count"], 4);
  EXPECT_EQ(theirs["classes"]["make_item"]["self_bytes"], 10000);
  EXPECT_EQ(theirs["classes"]["(unreachable)"]["retained_bytes"], 3100 + 304);
  const json ours = holders()["rows"];
  EXPECT_GE(ours.size(), 10);
  for (const json& row : ours) {
    if (row["kind"] == "shared") continue;
    EXPECT_EQ(theirs["classes"].at(row["name"])["retained_bytes"], row["retained_bytes"]) << row["name"];
  }
}

/// `service.cpp:N`, for the first line that has the text.
std::string line_with(const std::string& text) {
  const std::string source = read_file(source_path("tests/programs/graph/service.cpp"));
  const std::string before = source.substr(0, source.find(text));
  return "service.cpp:" + std::to_string(1 + std::ranges::count(before, '\n'));
}

TEST(Service, ItsLeakItsCycleAndItsCacheAreNamedAndNothingElse) {
  const Scratch scratch;
  Background service(
      traced(scratch, {compile("graph/service.cpp"), "socket"}, {{"MEMLOG_SNAPSHOT", "USR1,exit"}}));
  const auto load = [&](const std::string& arguments) {
    run_ok(
        {.arguments = words_of("python3 " + source_path("tests/programs/graph/service_client.py").string() +
                               " socket " + arguments),
         .folder = scratch.path()});
  };
  // After 5,000 requests the queue of recent ones is full.
  for (const size_t count : {1, 2}) {
    load(count == 1 ? "5000 keep" : "1000 keep 5000");
    service.send(SIGUSR1);
    service.wait_until(
        [&] { return report_json(scratch).value("snapshots", json::array()).size() == count; });
  }
  load("0 quit");
  ASSERT_EQ(service.wait().status, 0);

  // Of 6,000 requests, 120 drop a Request, its key and its body, and 300 leave a cycle. Leftover pointers in
  // the queue's table of chunks may hide some.
  const json leaks = report_json(scratch, {"--view", "leaks", "--by", "line"});
  std::map<std::string, int64_t> lost_blocks;
  for (const json& row : leaks["rows"]) {
    if (row["unreachable_blocks"] != 0) lost_blocks[row["name"]] = row["unreachable_blocks"];
  }
  const auto about = [](int64_t count) { return AllOf(testing::Le(count), testing::Ge(count * 3 / 4)); };
  using testing::Pair;
  EXPECT_THAT(lost_blocks, UnorderedElementsAre(Pair(line_with("new Request"), about(120)),
                                                Pair(line_with("r->key = "), about(120)),
                                                Pair(line_with("malloc(512)"), about(120)),
                                                Pair(line_with("make_shared<Session>"), about(300)),
                                                Pair(line_with("s->user = "), about(300)),
                                                Pair(line_with("scratch.resize"), about(300)),
                                                Pair(line_with("make_shared<Conn>"), about(300))));
  EXPECT_EQ(leaks["rows"][0]["name"], line_with("new Request"));
  EXPECT_THAT(each(leaks["cycles"].at(0)["members"], "type"), UnorderedElementsAre("Session", "Conn"));
  EXPECT_THAT(run_ok(report_command(scratch, {"--view", "leaks"})).out,
              AllOf(HasSubstr(line_with("new Request")), HasSubstr(line_with("make_shared<Conn>"))));

  // By the exit the cache has been freed.
  EXPECT_EQ(report_json(scratch, {"--view", "holders"})["holder_growth"]["rows"].at(0)["name"], "g_cache");
  const json cache =
      report_json(scratch, words_of("--view holders --at 2 --by type --sort growth"))["rows"][0];
  EXPECT_EQ(cache["name"], "g_cache");
  EXPECT_THAT(cache["children"][0]["name"].get<std::string>(), ContainsRegex("unordered_map<.*> node"));
  EXPECT_EQ(cache["children"][0]["children"][0]["name"], "std::string");
}

}  // namespace
}  // namespace memlog::test
