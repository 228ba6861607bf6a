// Sudden deaths, and everything that can keep the tracer from writing.
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <random>
#include <thread>

#include "end_to_end/tracer/tracer_test.h"

namespace memlog::test {
namespace {

using Death = TracerTest;

TEST_F(Death, by_a_signal_keeps_every_event_and_is_reported) {
  for (const auto& [step, number] : {std::pair{"segv", SIGSEGV}, {"abort", SIGABRT}, {"kill", SIGKILL}}) {
    SCOPED_TRACE(step);
    EXPECT_EQ(run(traced(scratch, steps({"thread-churn=500", "churn=20000", step}))).status, 128 + number);
    const Summary summary = by_size();
    EXPECT_EQ(markers_in(summary).allocations, 20'500);
    EXPECT_EQ(markers_in(summary).frees, 20'500);
    EXPECT_EQ(summary.processes.at(0).ended, "unknown");
    EXPECT_FALSE(summary.complete);
    EXPECT_THAT(summary.warnings, Not(IsEmpty()));
  }
}

TEST_F(Death, by_the_exit_call_is_a_known_end) {
  EXPECT_EQ(run(traced(scratch, steps({"churn=20000", "_exit=9"}))).status, 9);
  EXPECT_EQ(expect_markers(20'000).processes.at(0).ended, "exit");
}

TEST_F(Death, at_200_random_moments_loses_no_call_that_had_returned) {
  const std::string program = compile("tracer/counts_until_killed.c");
  std::mt19937 random(1);
  int64_t all_allocations = 0;
  for (int round = 0; round < 200 && !HasFailure(); ++round) {
    Background victim(traced(scratch, {program}));
    victim.wait_for_output("started");
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 3000));
    ASSERT_EQ(victim.stop(SIGKILL).status, 128 + SIGKILL);

    std::array<std::array<int64_t, 2>, 3> counts{};
    std::memcpy(&counts, read_file(scratch / "counts").data(), sizeof counts);
    const Summary summary = by_size();
    EXPECT_EQ(summary.total.unmatched_frees, 0);
    for (int thread = 0; thread < std::ssize(counts); ++thread) {
      const auto found =
          std::ranges::find(summary.rows, std::to_string(marker_bytes + thread), &Figures::name);
      const Figures row = found == summary.rows.end() ? Figures{} : *found;
      const auto [allocations, frees] = counts.at(thread);
      // One call may have been logged and not yet counted.
      EXPECT_GE(row.allocations, allocations);
      EXPECT_GE(row.frees, frees);
      EXPECT_LE(row.allocations + row.frees, allocations + frees + 1);
      all_allocations += allocations;
    }
  }
  EXPECT_GT(all_allocations, 0);
}

class Fault : public TracerTest {
 protected:
  static constexpr int64_t rounds = 1'000'000;

  /// Steps that write a log of two megabytes or more, from two threads, then prove that the program got
  /// through.
  static Arguments heavy_work() {
    const std::string half = std::to_string(rounds / 2);
    return {"churn=" + half, "thread-churn=" + half, "fork=2", "churn=10", "say=done"};
  }

  static void expect_unharmed_and_told(const Outcome& outcome, const std::string& cause) {
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, ::testing::EndsWith("donedone"));
    expect_one_line(outcome.err);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }

  void expect_partial_log(const Arguments& arguments = {}) {
    const Summary summary = by_size(arguments);
    EXPECT_GT(markers_in(summary).allocations, 0);
    EXPECT_LT(markers_in(summary).allocations, rounds);
    EXPECT_FALSE(summary.complete);
    EXPECT_THAT(summary.warnings, Not(IsEmpty()));
    EXPECT_EQ(run(report_command(scratch, Arguments{"--max-peak", "1G"} + arguments)).status, 2);
  }

  /// For faults that a tracer may ride out: either nothing is lost, or the loss is owned up to.
  void expect_whole_or_marked(const Outcome& outcome, int64_t markers) {
    EXPECT_EQ(outcome.status, 0) << outcome;
    if (outcome.err.empty()) {
      expect_markers(markers);
    } else {
      expect_one_line(outcome.err);
      EXPECT_FALSE(summarize(scratch).complete);
    }
  }

  /// Traces heavy work on a file system of its own, once `prepare` has run there. Copies the log out.
  Outcome run_on_small_disk(const std::string& prepare, const std::string& setting) {
    const std::string script =
        "mkdir disk && mount -t tmpfs -o size=1m none disk && cd disk && " + prepare + " && env " + setting +
        R"( LD_PRELOAD="$0" "$@" && stat -f -c %a . > ../free_blocks && cp -r . ../copy)";
    return run({.arguments = Arguments{"unshare", "-Urm", "sh", "-c", script, build_path("libmemlog.so")} +
                             steps(heavy_work()),
                .folder = scratch.path()});
  }

  Outcome run_while(const std::function<void()>& disturb) {
    Background program(
        traced(scratch, steps(Arguments{"churn=100", "say=ready", "await=go"} + heavy_work())));
    program.wait_for_output("ready");
    disturb();
    scratch.write("go", "");
    return program.wait();
  }
};

TEST_F(Fault, the_size_guard_stops_recording) {
  expect_unharmed_and_told(run(traced(scratch, steps(heavy_work()), {{"MEMLOG_MAX_SIZE", "256kb"}})),
                           "MEMLOG_MAX_SIZE");
  EXPECT_LE(log_bytes(), 256 * kibibyte);
  expect_partial_log();
}

TEST_F(Fault, a_file_size_limit_raises_no_signal) {
  expect_unharmed_and_told(run(traced(scratch, steps(Arguments{"max-file-size=300000"} + heavy_work()))),
                           "limit");
  expect_partial_log();
}

TEST_F(Fault, a_file_size_limit_below_the_header_raises_no_signal) {
  const Arguments limited = Arguments{"prlimit", "--fsize=1000", "env", "LD_PRELOAD=" + tracer_then("")};
  expect_unharmed_and_told(run({.arguments = limited + steps(heavy_work()), .folder = scratch.path()}),
                           "memory.log");
}

TEST_F(Fault, the_message_raises_no_signal_when_stderr_is_past_the_limit_too) {
  EXPECT_EQ(run(traced(scratch, steps({"max-file-size=0", "churn=100000"}))).status, 0);
  expect_partial_log();
}

TEST_F(Fault, the_message_raises_no_signal_when_nobody_reads_stderr) {
  const std::string script =
      "import os, subprocess, sys; r, w = os.pipe(); os.close(r);"
      "sys.exit(subprocess.run(sys.argv[1:], stderr=w).returncode)";
  const Arguments launch{
      "/usr/bin/python3", "-c", script, "env", "MEMLOG_MAX_SIZE=64k", "LD_PRELOAD=" + tracer_then("")};
  EXPECT_EQ(run({.arguments = launch + steps(heavy_work()), .folder = scratch.path()}).status, 0);
}

TEST_F(Fault, a_disk_that_fills_stops_recording) {
  SKIP_WITHOUT_NAMESPACES();
  expect_unharmed_and_told(run_on_small_disk("true", "MEMLOG_MAX_SIZE=1G"), "disk");
  expect_partial_log({"copy/memory.log"});
}

TEST_F(Fault, a_disk_that_is_already_full_is_survived) {
  SKIP_WITHOUT_NAMESPACES();
  expect_unharmed_and_told(run_on_small_disk("fallocate -l 1m filler", ""), "memory.log");
}

TEST_F(Fault, the_default_guard_leaves_room_on_a_small_disk) {
  SKIP_WITHOUT_NAMESPACES();
  expect_unharmed_and_told(run_on_small_disk("true", ""), "MEMLOG_MAX_SIZE");
  EXPECT_GT(std::stoi(read_file(scratch / "free_blocks")), 0);
  expect_partial_log({"copy/memory.log"});
}

TEST_F(Fault, a_path_that_cannot_be_written_is_named_once) {
  scratch.write("file", "");
  for (const std::string path : {"missing/run.log", "file/run.log"}) {
    const Arguments command = steps(Arguments{"churn=1", "exec"} + steps(heavy_work()));
    expect_unharmed_and_told(run(traced(scratch, command, {{"MEMLOG_FILE", path}})), path);
  }
}

TEST_F(Fault, a_path_that_is_too_long_is_survived) {
  const Outcome outcome =
      run(traced(scratch, steps(heavy_work()), {{"MEMLOG_FILE", std::string(9000, 'x')}}));
  expect_unharmed_and_told(outcome, "memlog: ");
}

TEST_F(Fault, a_deleted_log_is_reported) {
  const Outcome outcome = run_while([&] { std::filesystem::remove(scratch / "memory.log"); });
  expect_unharmed_and_told(outcome, "memory.log");
}

TEST_F(Fault, a_truncated_log_raises_no_signal) {
  const Outcome outcome = run_while([&] { resize_file(scratch / "memory.log", 0); });
  expect_unharmed_and_told(outcome, "memory.log");
}

TEST_F(Fault, a_file_put_in_the_logs_place_is_left_alone) {
  const Outcome outcome =
      run_while([&] { rename(scratch.write("other", "precious"), scratch / "memory.log"); });
  expect_unharmed_and_told(outcome, "memory.log");
  EXPECT_EQ(read_file(scratch / "memory.log"), "precious");
}

TEST_F(Fault, a_renamed_log_is_whole_or_marked) {
  const Outcome outcome = run_while([&] { rename(scratch / "memory.log", scratch / "moved.log"); });
  rename(scratch / "moved.log", scratch / "memory.log");
  expect_whole_or_marked(outcome, rounds + 120);
}

TEST_F(Fault, no_free_descriptors_during_the_run_lose_nothing) {
  trace(steps(Arguments{"max-descriptors=16", "use-up-descriptors"} + heavy_work()));
  expect_markers(rounds + 20);
}

TEST_F(Fault, a_lost_descriptor_and_none_free_is_whole_or_marked) {
  const Arguments squeeze{"churn=1", "closefrom", "max-descriptors=3"};
  expect_whole_or_marked(run(traced(scratch, steps(squeeze + heavy_work()))), rounds + 21);
}

TEST_F(Fault, the_last_free_descriptor_is_left_to_the_loader) {
  const Arguments command = steps(Arguments{"max-descriptors=4", "exec"} + steps({"churn=10", "say=done"}));
  const Outcome outcome = run(traced(scratch, command));
  EXPECT_EQ(outcome.out, "done");
  expect_whole_or_marked(outcome, 10);
}

TEST_F(Fault, closed_standard_descriptors_are_not_taken_for_the_log) {
  const std::string script = R"(LD_PRELOAD="$0" "$@" <&- >&- 2>&-)";
  const Arguments command =
      Arguments{"sh", "-c", script, build_path("libmemlog.so")} + steps({"churn=5", "say=lost"});
  EXPECT_EQ(run({.arguments = command, .folder = scratch.path()}).status, 99) << "the write must fail";
  expect_markers(5);
}

TEST_F(Fault, an_address_space_limit_reached_during_the_run_is_whole_or_marked) {
  expect_whole_or_marked(run(traced(scratch, steps({"use-up-address-space", "churn=1000000"}))), rounds);
}

TEST_F(Fault, an_address_space_limit_leaves_the_program_its_room) {
  // Untraced, this needs about 24 MiB.
  for (const int limit_mebibytes : {28, 40, 64, 256}) {
    SCOPED_TRACE(limit_mebibytes);
    const Arguments limited{"prlimit", "--as=" + std::to_string(limit_mebibytes * mebibyte), "env"};
    const Arguments work = steps({"churn=1000", "keep=20000000", "churn=100000"});
    run_ok({.arguments = limited + work});
    const Arguments preload{"LD_PRELOAD=" + tracer_then("")};
    expect_whole_or_marked(run({.arguments = limited + preload + work, .folder = scratch.path()}), 101'000);
  }
}

using LogPath = TracerTest;

TEST_F(LogPath, naming_a_folder_puts_the_log_inside) {
  create_directory(scratch / "logs");
  trace(steps(Arguments{"churn=1", "fork=1", "exec"} + steps({"churn=2"})), {{"MEMLOG_FILE", "logs"}});
  expect_markers(3, {"logs"});
}

TEST_F(LogPath, naming_a_fifo_neither_blocks_nor_replaces_it) {
  ASSERT_EQ(mkfifo((scratch / "fifo").c_str(), 0600), 0);
  const Outcome outcome = run_ok(traced(scratch, steps({"churn=10"}), {{"MEMLOG_FILE", "fifo"}}));
  expect_one_line(outcome.err);
  EXPECT_TRUE(is_fifo(scratch / "fifo"));
}

TEST_F(LogPath, naming_the_null_device_does_not_replace_it) {
  // Root could replace the real one, so it gets a device of its own.
  const Path device = geteuid() == 0 ? scratch / "null" : "/dev/null";
  if (geteuid() == 0 && mknod(device.c_str(), S_IFCHR | 0666, makedev(1, 3)) != 0)
    GTEST_SKIP() << "needs mknod";
  create_symlink(device, scratch / "link");
  for (const Path& path : {device, scratch / "link"}) {
    EXPECT_EQ(run_ok(traced(scratch, steps({"churn=10", "say=done"}), {{"MEMLOG_FILE", path}})).out, "done");
    EXPECT_TRUE(is_character_file(path));
  }
}

}  // namespace
}  // namespace memlog::test
