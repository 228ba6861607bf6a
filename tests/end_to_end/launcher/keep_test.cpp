// --keep. Folded copies of a log are held against the log itself, and the launcher against a program that
// counts.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "keep/fold.h"
#include "keep/log_space.h"
#include "memlog/analysis.h"
#include "support/log_builder.h"
#include "support/programs.h"
#include "support/tracing.h"

namespace memlog::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;
namespace fs = std::filesystem;

constexpr uint64_t mebibyte = 1 << 20;

Arguments service(const Arguments& arguments) { return Arguments{compile("keep/service.c")} + arguments; }

uint64_t disk_bytes(const Path& file) {
  struct stat status {};
  return stat(file.c_str(), &status) == 0 ? static_cast<uint64_t>(status.st_blocks) * 512 : 0;
}

format::FileHeader header_of(const Path& log) {
  format::FileHeader header{};
  std::ifstream(log).read(reinterpret_cast<char*>(&header), sizeof header);
  return header;
}

/// Fails at the first field that differs, beyond the rounding of sums of fractions.
void expect_same(const json& folded, const json& whole, const std::string& place) {
  if (testing::Test::HasFailure()) return;
  if (folded.is_number() && whole.is_number() && (folded.is_number_float() || place.ends_with("_error"))) {
    EXPECT_NEAR(folded.get<double>(), whole.get<double>(), 1e-6 * whole.get<double>() + 1.01) << place;
  } else if (folded.is_object() && whole.is_object()) {
    for (const auto& [key, value] : folded.items()) EXPECT_TRUE(whole.contains(key)) << place << "." << key;
    for (const auto& [key, value] : whole.items())
      expect_same(folded.value(key, json()), value, place + "." + key);
  } else if (folded.is_array() && whole.is_array() && folded.size() == whole.size()) {
    for (size_t i = 0; i < whole.size(); ++i)
      expect_same(folded[i], whole[i], place + "." + std::to_string(i));
  } else {
    EXPECT_EQ(folded.dump(), whole.dump()) << place;
  }
}

void erase_everywhere(json& value, const Arguments& keys) {
  if (!value.is_structured()) return;
  for (const std::string& key : value.is_object() ? keys : Arguments{}) value.erase(key);
  for (json& part : value) erase_everywhere(part, keys);
}

/// `whole.log`, and `folded.log`, a copy that has been folded again and again.
class FoldedCopy {
 public:
  explicit FoldedCopy(const Arguments& flags, const Arguments& command, uint64_t keep_bytes = 64 * mebibyte) {
    run({.arguments = Arguments{build_path("memlog"), "--no-report", "--file", "whole.log"} + flags + command,
         .folder = scratch.path()});
    fs::copy_file(scratch / "whole.log", scratch / "folded.log");
    const InputFile log(scratch / "folded.log");
    keep::LogSpace space(log, keep_bytes);
    for (uint64_t sixths = 5; sixths > 0; --sixths) {
      const auto checkpoint =
          keep::fold(log, {keep_bytes, fs::file_size(scratch / "whole.log") * sixths / 6});
      if (checkpoint) space.replace_checkpoint(*checkpoint);
    }
  }

  [[nodiscard]] json report(const std::string& log, const Arguments& flags = {}) const {
    return report_json(scratch, Arguments{log} + flags);
  }
  [[nodiscard]] Outcome ask(const Arguments& flags) const {
    return run(report_command(scratch, Arguments{"folded.log"} + flags));
  }

  void expect_alike(const Arguments& flags, const Arguments& ignored = {},
                    const std::string& log = "folded.log") const {
    SCOPED_TRACE(testing::PrintToString(flags));
    json folded = report(log, flags);
    json whole = report("whole.log", flags);
    EXPECT_GT(folded["detail_from_ms"], 0);
    EXPECT_FALSE(whole["rows"].empty());
    const Arguments unkept{"detail_from_ms", "findings", "end_rss_bytes"};
    for (json* any : {&folded, &whole}) erase_everywhere(*any, ignored + unkept);
    expect_same(folded, whole, "report");
  }

  Scratch scratch;
};

const FoldedCopy& rich_run() {
  static const FoldedCopy copy({"--snapshot", "exit", "--interval", "2ms"},
                               service({"3", "60000", "rich", "slow"}));
  return copy;
}

TEST(FoldedLog, ReportsWhatTheWholeLogDoes) {
  const FoldedCopy& copy = rich_run();
  EXPECT_LT(disk_bytes(copy.scratch / "folded.log"), disk_bytes(copy.scratch / "whole.log") / 2);
  for (const char* view : {"heap", "leaks", "mapped", "pools", "holders", "resident"})
    copy.expect_alike({"--view", view, "--stacks"});
  copy.expect_alike({"--by", "process"});
  copy.expect_alike({"--tag", "remember"}, {"warnings"});
}

TEST(FoldedLog, KeepsEveryEventOfItsLatestPart) {
  const FoldedCopy& copy = rich_run();
  const std::string start = std::to_string(copy.report("folded.log")["detail_from_ms"].get<double>()) + "ms";
  copy.expect_alike({"--from", start, "--by", "size"});
  copy.expect_alike({"--from", "late", "--view", "leaks"});
  copy.expect_alike({"--since", "late"});
  copy.expect_alike({"--from", "99%"});
  copy.expect_alike({"--from", "-3ms"});
  copy.expect_alike({"--from", "late", "--view", "churn"}, {"short_lived"});
  const auto events = [&](const char* log) {
    return run_ok(report_command(copy.scratch, {log, "--format", "csv", "--from", "late"})).out;
  };
  EXPECT_EQ(events("folded.log"), events("whole.log"));
}

TEST(FoldedLog, SaysWhenTheDetailIsGone) {
  const FoldedCopy& copy = rich_run();
  for (const Arguments& flags : std::vector<Arguments>{{"--from", "1ms"},
                                                       {"--to", "early"},
                                                       {"--since", "early"},
                                                       {"--from", "10%"},
                                                       {"--from", "peak"},
                                                       {"--to", "peak"}}) {
    const Outcome outcome = copy.ask(flags);
    EXPECT_EQ(outcome.status, 2) << flags[0] << flags[1];
    EXPECT_THAT(outcome.err, HasSubstr("that detail is gone"));
  }
  for (const Arguments& flags :
       std::vector<Arguments>{{"--by", "thread"}, {"--by", "size"}, {"--view", "churn"}}) {
    const json report = copy.report("folded.log", flags);
    EXPECT_THAT(report["warnings"].dump(), HasSubstr("this covers only the rest")) << flags[1];
    EXPECT_EQ(report["from_ms"], report["detail_from_ms"]);
  }
  // The burst is in the past, so the rest would keep to this budget.
  EXPECT_EQ(copy.ask({"--max-peak", "5M"}).status, 1);
  EXPECT_EQ(copy.ask({"--max-peak", "5M", "--by", "thread"}).status, 2);
  for (const char* format : {"text", "html", "svg", "markdown", "chrome", "nit", "folded"})
    EXPECT_EQ(copy.ask({"--format", format}).status, 0) << format;
}

TEST(FoldedLog, MarksThePeaksThatItCannotKnow) {
  const Arguments rules{"--rule", "work = append", "--rule", "work = open_session"};
  for (const auto& [flags, row] : {std::pair(rules, "work"), std::pair(Arguments{"--top", "2"}, "other")}) {
    const json folded = row_named(rich_run().report("folded.log", flags), row);
    const json whole = row_named(rich_run().report("whole.log", flags), row);
    EXPECT_EQ(folded["allocations"], whole["allocations"]);
    EXPECT_LE(folded["peak_bytes"], whole["peak_bytes"]);
    EXPECT_TRUE(folded.value("peak_is_least", false) || folded["peak_bytes"] == whole["peak_bytes"]) << row;
  }
}

TEST(FoldedLog, WaitsForTheFreeOfAReallocThatIsHeldUp) {
  LogBuilder builder;
  ThreadLog& main = builder.start_process({.pid = static_cast<uint32_t>(getpid())});
  ThreadLog& other = main.start_thread(101, "other");
  builder.set_time(10ms);
  main.allocate(64, 100);
  builder.set_time(20ms);
  other.allocate(64, 200);
  builder.set_time(30ms);
  for (int chunk = 0; chunk < 3; ++chunk) other.start_chunk().allocate(128, 1).free(128);
  const Path path = builder.file();
  const InputFile log(path);
  keep::LogSpace space(log, mebibyte);
  const auto folded_until = [&] {
    space.replace_checkpoint(keep::fold(log, {mebibyte, 0}).value());
    return std::chrono::floor<std::chrono::milliseconds>(Analysis({path}).report({}).detail_from);
  };
  {
    const Descriptor writer(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    ASSERT_EQ(flock(writer.number(), LOCK_SH), 0);
    EXPECT_EQ(folded_until(), 10ms);
  }
  EXPECT_EQ(folded_until(), 30ms);
}

TEST(FoldedLog, CanBePacked) {
  const FoldedCopy& copy = rich_run();
  ASSERT_EQ(copy.ask({"-o", "folded.packed"}).status, 0);
  for (const char* view : {"heap", "leaks", "mapped", "pools"})
    copy.expect_alike({"--view", view, "--stacks"}, {}, "folded.packed");
}

TEST(FoldedLog, SaysWhenItsCheckpointIsDamaged) {
  const Scratch scratch;
  std::string bytes = read_file(rich_run().scratch / "folded.log");
  for (size_t offset = format::block_bytes; offset < bytes.size(); offset += format::block_bytes) {
    format::ChunkHeader chunk{};
    std::memcpy(&chunk, &bytes[offset], sizeof chunk);
    if (chunk.magic == format::chunk_magic && chunk.process == format::checkpoint_process)
      bytes[offset + 200] ^= 1;
  }
  scratch.write("memory.log", bytes);
  const Summary summary = summarize(scratch);
  EXPECT_FALSE(summary.complete);
  EXPECT_THAT(summary.warnings, Contains(HasSubstr("damaged checkpoint")));
}

TEST(FoldedLog, HasTheEstimatesOfASampledRun) {
  const FoldedCopy copy({"--sample", "4KiB", "--interval", "1ms"}, service({"2", "100000"}));
  copy.expect_alike({});
  copy.expect_alike({"--view", "leaks"});
}

TEST(FoldedLog, HasEachProcessOfATree) {
  const FoldedCopy copy({"--interval", "1ms"}, service({"2", "40000", "children"}));
  copy.expect_alike({});
  copy.expect_alike({"--view", "leaks"});
  copy.expect_alike({"--by", "process"});
}

TEST(FoldedLog, SLOW_SumsTheProcessesThatEndedLongAgo) {
  const FoldedCopy copy({}, service({"1", "200000", "children"}), 256 << 10);
  copy.expect_alike({}, {"processes", "timeline", "interval_ms"});
  const json processes = copy.report("folded.log")["processes"];
  uint64_t programs = 0;
  for (const json& process : processes) programs += process.value("merged_count", 1);
  EXPECT_EQ(programs, 1 + 200 + 100);
  EXPECT_LT(processes.size(), programs);
  EXPECT_THAT(copy.ask({}).out, HasSubstr("201 processes"));
}

TEST(FoldedLog, KeepsItsLatestSnapshotsAndTellsOfTheOthers) {
  const FoldedCopy copy({"--snapshot", "exit"}, service({"2", "90000", "snapshots"}));
  copy.expect_alike({"--view", "leaks"}, {"snapshots", "warnings", "snapshot_notes", "number"});
  EXPECT_THAT(copy.ask({"--view", "leaks", "--at", "1ms"}).err + copy.ask({"--view", "holders"}).out,
              HasSubstr("--keep"));
}

TEST(FoldedLog, HasAFinerTimelineOnlyWhereItHasTheDetail) {
  const FoldedCopy copy({"--interval", "20us"}, service({"1", "60000", "slow"}));
  const std::string step = std::to_string(copy.report("folded.log")["interval_ms"].get<double>()) + "ms";
  copy.expect_alike({"--interval", step});
  EXPECT_THAT(copy.report("folded.log", {"--interval", "20us"})["warnings"].dump(),
              HasSubstr("finer detail is gone"));
}

TEST(FoldedLog, SLOW_HasTheNamesOfPythonsFrames) {
  const FoldedCopy copy(
      {}, {"python3", "-c",
           "def make_bytes(n): return bytes(600 + n % 9)\nfor n in range(200000): make_bytes(n)"});
  const auto counts = [&](const char* log) {
    std::map<std::string, int64_t> by_row;
    for (const Figures& row : summarize(copy.scratch, {log, "--by", "own"}).rows)
      by_row[row.name] = row.allocations;
    return by_row;
  };
  EXPECT_THAT(counts("folded.log"), Contains(testing::Pair(HasSubstr("make_bytes"), testing::Ge(200'000))));
  EXPECT_EQ(counts("folded.log"), counts("whole.log"));
}

TEST(FoldedLog, InTheSamplesCanBeRead) {
  const Scratch scratch;
  const Summary summary = summarize(scratch, {source_path("tests/samples/kept2.log")});
  // Of `service 2 150000 rich`.
  EXPECT_TRUE(summary.complete);
  EXPECT_EQ(summary.row("handle_request").allocations, 2 * 150'000);
  EXPECT_EQ(summary.row("burst").peak_bytes, 300 * 20'000);
  EXPECT_EQ(summary.row("remember").live_bytes, 2 * (750 + 150) * 200);
}

class Keep : public testing::Test {
 protected:
  [[nodiscard]] Command launch(const Arguments& arguments, const std::string& size = "1M") const {
    return {.arguments = Arguments{build_path("memlog"), "--keep", size, "--no-report"} + arguments,
            .folder = scratch.path()};
  }

  [[nodiscard]] int64_t requests() const {
    int64_t count = 0;
    std::ifstream(scratch / "count").read(reinterpret_cast<char*>(&count), sizeof count);
    return count;
  }

  void wait_for_folds(const Background& run, int count) const {
    for (; count > 0; --count) {
      const format::CheckpointName last = header_of(log).checkpoint;
      run.wait_until([&] { return header_of(log).checkpoint != last; });
    }
  }

  /// The launcher's child of that name, or 0.
  static pid_t child_of(const Background& launcher, const std::string& name) {
    const std::string pid = std::to_string(launcher.pid());
    std::ifstream children("/proc/" + pid + "/task/" + pid + "/children");
    for (std::string child, found; children >> child;) {
      if (std::ifstream("/proc/" + child + "/comm") >> found && found.starts_with(name))
        return std::stoi(child);
    }
    return 0;
  }

  Outcome stop(Background& run) const {
    scratch.write("stop", "");
    return run.wait();
  }

  void expect_every_request() const {
    const Summary summary = summarize(scratch);
    EXPECT_TRUE(summary.complete);
    EXPECT_THAT(summary.warnings, testing::IsEmpty());
    EXPECT_EQ(summary.row("handle_request").allocations, requests());
    EXPECT_EQ(summary.row("handle_request").live_blocks, 0);
  }

  void kill_at_random_moments(int count) {
    std::mt19937 random(static_cast<unsigned>(testing::UnitTest::GetInstance()->random_seed()));
    for (int turn = 0; turn < count && !HasFailure(); ++turn) {
      SCOPED_TRACE(turn);
      for (const char* file : {"count", "memory.log"}) fs::remove(scratch / file);
      Background run(launch(service({"2", "0", "slow"}), "256K"));
      run.wait_until([&] { return requests() > 0; });
      if (turn % 8 != 7) wait_for_folds(run, 1);
      std::this_thread::sleep_for(std::chrono::microseconds(random() % 60'000));
      const pid_t program = child_of(run, "service");
      ASSERT_NE(program, 0);
      switch (turn % 3) {
        case 0: kill(program, SIGKILL); break;
        case 1: run.send(SIGKILL); break;
        default: kill(-run.pid(), SIGKILL);
      }
      if (turn % 3 == 1) {
        while (InputFile(log).has_writer()) std::this_thread::sleep_for(1ms);
      }
      run.wait();
      while (InputFile(log).has_writer()) std::this_thread::sleep_for(1ms);

      const Summary summary = summarize(scratch);
      EXPECT_THAT(summary.warnings, testing::Each(HasSubstr("killed")));
      // Each thread may have been between a request and its count.
      EXPECT_THAT(summary.row("handle_request").allocations - requests(), testing::AnyOf(0, 1, 2));
      EXPECT_LE(summary.row("handle_request").live_blocks, 2);
    }
  }

  const Scratch scratch;
  const Path log = scratch / "memory.log";
};

TEST_F(Keep, LeavesALogWithinItsSizeThatCountsEverything) {
  run_ok(launch(service({"3", "400000", "rich", "slow"})));
  expect_every_request();
  EXPECT_EQ(requests(), 1'200'000);
  EXPECT_EQ(summarize(scratch).row("burst").peak_bytes, 300 * 20'000);
  EXPECT_LE(disk_bytes(log), mebibyte + 128 * 1024);
}

TEST_F(Keep, SLOW_UsesTheLogsRoomAgain) {
  Background run(launch(service({"1", "0", "slow"}), "2M"));
  run.wait_until([&] { return requests() > 2'000'000; });
  EXPECT_EQ(stop(run).status, 0);
  expect_every_request();
  // A request takes more than 7 bytes, and the file is as long as it ever was.
  EXPECT_LT(fs::file_size(log), 7 * requests() / 2);
}

TEST_F(Keep, FoldsNothingOfARunThatFits) {
  run_ok(launch(service({"1", "1000"})));
  EXPECT_EQ(report_json(scratch)["detail_from_ms"], 0);
  expect_every_request();
}

TEST_F(Keep, SLOW_ReportsAndFollowsWhileItFolds) {
  Background run(launch(service({"2", "0", "slow", "children"}), "512K"));
  wait_for_folds(run, 1);
  Background follower(report_command(scratch, {"--follow"}));
  const auto refreshes = [&] {
    return testing::Matches(testing::ContainsRegex("running for(.|\n)*running for"))(follower.out_so_far());
  };
  for (int turn = 0; turn < 10 || !refreshes(); ++turn) {
    const int64_t before = requests();
    const Summary summary = summarize(scratch);
    EXPECT_THAT(summary.warnings,
                testing::Each(testing::AnyOf(HasSubstr("still running"), HasSubstr("still live"),
                                             HasSubstr("no block"))));
    EXPECT_GE(summary.row("handle_request").allocations, before);
    EXPECT_LE(summary.row("handle_request").allocations, requests() + 2);
  }
  EXPECT_EQ(stop(run).status, 0);
  const Outcome followed = follower.wait();
  EXPECT_EQ(followed.status, 0) << followed.err;
  EXPECT_THAT(followed.out + followed.err, Not(HasSubstr("damaged")));
  expect_every_request();
}

TEST_F(Keep, LeavesAnOpenAnalysisItsEvents) {
  Background run(launch(service({"1", "0", "slow"}), "512K"));
  wait_for_folds(run, 1);
  Analysis analysis({log});
  const Report first = analysis.report({});
  wait_for_folds(run, 4);
  const Report again = analysis.report({});
  EXPECT_FALSE(again.lost_events);
  EXPECT_EQ(again.total.usage.allocations, first.total.usage.allocations);
  stop(run);
  expect_every_request();
}

TEST_F(Keep, LetsTheProgramGoOnWhenFoldingFallsBehind) {
  Background run(launch(service({"1", "0", "slow"}), "512K"));
  wait_for_folds(run, 1);
  const pid_t keeper = child_of(run, "log-keeper");
  ASSERT_NE(keeper, 0);
  kill(keeper, SIGSTOP);
  run.wait_until([&] { return disk_bytes(log) > 4 * mebibyte; });
  kill(keeper, SIGCONT);
  run.wait_until([&] { return disk_bytes(log) < mebibyte; });
  EXPECT_THAT(stop(run).err, HasSubstr("folding has fallen behind"));
  expect_every_request();
}

TEST_F(Keep, SLOW_IsTakenUpAgainAfterItsKeeperIsKilled) {
  Background run(launch(service({"1", "0", "slow"}), "512K"));
  wait_for_folds(run, 2);
  const pid_t keeper = child_of(run, "log-keeper");
  ASSERT_NE(keeper, 0);
  kill(keeper, SIGKILL);
  run.wait_until([&] { return disk_bytes(log) > 2 * mebibyte; });
  Background second(launch({"--pid", std::to_string(child_of(run, "service"))}, "512K"));
  wait_for_folds(second, 3);
  EXPECT_THAT(stop(run).err, HasSubstr("was killed"));
  EXPECT_EQ(second.wait().status, 0);
  EXPECT_LT(disk_bytes(log), mebibyte);
  expect_every_request();
}

TEST_F(Keep, BoundsTheLogOfAProcessThatIsAttachedTo) {
#ifndef __x86_64__
  GTEST_SKIP() << "attaching needs x86-64";
#endif
  Background program({.arguments = service({"2", "0", "slow"}), .folder = scratch.path()});
  program.wait_until([&] { return requests() > 0; });
  Background run(launch({"--pid", std::to_string(program.pid())}, "512K"));
  wait_for_folds(run, 1);
  const int64_t before = requests();
  wait_for_folds(run, 4);
  const int64_t meanwhile = requests() - before;
  EXPECT_EQ(run.stop(SIGINT).status, 0);
  const Summary summary = summarize(scratch);
  EXPECT_TRUE(summary.complete) << testing::PrintToString(summary.warnings);
  EXPECT_EQ(summary.processes.at(0).ended, "detached");
  EXPECT_GT(summary.row("handle_request").allocations, meanwhile);
  EXPECT_EQ(summary.total.unmatched_frees, 0);
  EXPECT_LT(disk_bytes(log), mebibyte);
  EXPECT_EQ(stop(program).status, 0);
}

TEST_F(Keep, NamesTheFramesOfABinaryThatIsUpgraded) {
  fs::copy_file(compile("keep/service.c"), scratch / "service");
  Background run(launch({"--snapshot", "exit", "./service", "1", "0", "slow", "late"}));
  wait_for_folds(run, 2);
  fs::copy_file(compile("keep/service.c", {"-O0"}), scratch / "new");
  fs::rename(scratch / "new", scratch / "service");
  stop(run);
  expect_every_request();
  EXPECT_EQ(summarize(scratch).row("say_goodbye").allocations, 1);
  EXPECT_THAT(report_json(scratch, {"--by", "line"})["rows"].dump(), HasSubstr("service.c:"));
  EXPECT_THAT(report_json(scratch, {"--view", "holders"})["rows"].dump(), HasSubstr("\"history\""));
}

TEST_F(Keep, SLOW_FindsWhatGrowsThroughThePast) {
  run_ok(launch(service({"2", "600000", "slow"}), "512K"));
  const json report = report_json(scratch);
  const json& finding = report["findings"].at(0);
  EXPECT_EQ(finding["row"], "remember");
  EXPECT_LT(finding["from_ms"], report["detail_from_ms"]);
  EXPECT_THAT(run_ok(report_command(scratch)).out, HasSubstr("memlog-report --sort growth"));
}

TEST_F(Keep, RefusesWhatItCannotDo) {
  for (const auto& [command, cause] : {std::pair(launch({"true"}, "1K"), "at least 256KiB"),
                                       std::pair(launch({"--file", "%p.log", "true"}), "one log")}) {
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

TEST_F(Keep, LosesNothingToAKill) { kill_at_random_moments(6); }

TEST_F(Keep, SLOW_LosesNothingToManyKills) {
  const char* count = std::getenv("KEEP_KILLS");
  kill_at_random_moments(count != nullptr ? std::stoi(count) : 60);
}

}  // namespace
}  // namespace memlog::test
