// One run across many processes, and several runs on one path.
#include <sys/stat.h>

#include <array>
#include <set>

#include "end_to_end/tracer/tracer_test.h"

namespace memlog::test {
namespace {

using Processes = TracerTest;

TEST_F(Processes, form_a_tree_with_commands_and_ends) {
  const Outcome outcome =
      trace(steps(Arguments{"churn=1", "fork=1", "churn=2", "exec"} + steps({"churn=4"})));
  const Summary summary = expect_markers(7);
  ASSERT_EQ(summary.processes.size(), 3);
  const ProcessSummary& first = summary.processes[0];
  const ProcessSummary& forked = summary.processes[1];
  const ProcessSummary& replaced = summary.processes[2];
  EXPECT_EQ(first.pid, outcome.pid);
  EXPECT_EQ(first.parent, getpid());
  EXPECT_EQ(first.allocator, "glibc");
  EXPECT_EQ(forked.parent, first.pid);
  EXPECT_EQ(forked.command, first.command);
  EXPECT_EQ(replaced.pid, forked.pid);
  EXPECT_EQ(replaced.command, steps({"churn=4"}));
  EXPECT_THAT((Arguments{first.ended, forked.ended, replaced.ended}), ElementsAre("exit", "exec", "exit"));
  expect_markers(6, {"--process", std::to_string(forked.pid)});
  EXPECT_THAT(files_in(), ElementsAre("memory.log"));
}

TEST_F(Processes, that_are_killed_leave_the_timeline_when_they_are_reaped) {
  trace({compile("tracer/killed_workers.c")});
  const Summary summary = summarize(scratch);
  EXPECT_EQ(summary.total.peak_bytes, 10'000'000);
  EXPECT_EQ(summary.total.live_bytes, 60'000'000);
  EXPECT_EQ(summary.processes.back().ended, "unknown");
  EXPECT_FALSE(summary.complete);
}

TEST_F(Processes, made_without_fork_handlers_are_told_apart) {
  trace({compile("counted/forks_without_handlers.c")});
  const Summary summary = summarize(scratch);
  EXPECT_EQ(summary.processes.size(), 5);
  EXPECT_EQ(summary.total.inherited_frees, 4);
}

TEST_F(Processes, made_without_fork_handlers_are_not_taken_for_their_vfork_children) {
  trace({compile("counted/vfork_in_cloned_child.c")});
  const Summary summary = summarize(scratch);
  EXPECT_EQ(summary.processes.size(), 5);
  for (const ProcessSummary& process : summary.processes) EXPECT_EQ(process.ended, "exit");
}

TEST_F(Processes, of_a_parallel_make_are_all_followed) {
  scratch.write("main.c", "int one(void), two(void); int main(void) { return one() + two() - 3; }\n");
  scratch.write("one.c", "int one(void) { return 1; }\n");
  scratch.write("two.c", "int two(void) { return 2; }\n");
  scratch.write("Makefile", "app: main.o one.o two.o\n\t$(CC) $^ -o $@\n\t./app\n");
  trace({"make", "-j2", "CC=/usr/bin/gcc"});
  const Summary summary = summarize(scratch);
  expect_whole(summary);
  EXPECT_EQ(count_runs(summary, "/cc1"), 3);
  EXPECT_EQ(count_runs(summary, "as"), 3);
  EXPECT_EQ(count_runs(summary, "./app"), 1);
  EXPECT_GT(summarize(scratch, {"--process", "*cc1*"}).total.allocations, 3000);
}

TEST_F(Processes, of_a_bash_pipeline_are_all_followed) {
  const std::string script =
      "export ADDED=1; cd /; text=$(\"$0\" churn=1 say=ab);"
      "\"$0\" churn=2 say=\"$text\" | rev | (\"$0\" churn=4; tr a-z A-Z) | cat <(\"$0\" churn=8) -";
  EXPECT_THAT(trace(Arguments{"bash", "-c", script} + steps({})).out, ::testing::StartsWith("BA"));
  EXPECT_EQ(count_runs(expect_markers(15), "/steps"), 4);
  EXPECT_THAT(files_in(), ElementsAre("memory.log"));
}

TEST_F(Processes, started_with_all_descriptors_closed_are_followed) {
  const std::string script = "import subprocess, sys; subprocess.run(sys.argv[1:], cwd='/', check=True)";
  trace(Arguments{"/usr/bin/python3", "-c", script} + steps({"churn=1000"}));
  expect_markers(1000, {"--process", "steps"});
}

TEST_F(Processes, that_give_up_their_descriptors_before_an_exec_keep_their_log) {
  for (const char* step : {"closefrom", "close-on-exec", "close-unseen"}) {
    for (const char* fork : {"churn=0", "fork=1"}) {
      SCOPED_TRACE(::testing::Message() << fork << " " << step);
      trace(steps(Arguments{"churn=1", step, fork, "exec"} + steps({"churn=2"})));
      expect_markers(3);
      EXPECT_THAT(files_in(), ElementsAre("memory.log"));
    }
  }
}

TEST_F(Processes, started_by_naming_the_loader_are_followed) {
  const std::string script = R"sh(exec "$(ldd "$0" | grep -o '/[^ ]*/ld-linux[^ ]*')" "$0" churn=3)sh";
  trace(Arguments{"sh", "-c", script} + steps({}));
  EXPECT_EQ(markers_in(by_size({"--process", "steps"})).allocations, 3);
}

TEST_F(Processes, given_an_environment_of_only_the_preload_are_followed) {
  const std::string preload = "LD_PRELOAD=" + build_path("libmemlog.so").string();
  trace(steps(Arguments{"churn=1", "exec", "/usr/bin/env", "-i", preload} + steps({"churn=2"})));
  expect_markers(3);
  EXPECT_THAT(files_in(), ElementsAre("memory.log"));
}

TEST_F(Processes, that_escape_tracing_make_the_report_incomplete) {
  const Arguments linked_statically{compile("tracer/steps.c", {"-static"}), "churn=2"};
  for (const Arguments& rest :
       {Arguments{"unsetenv=LD_PRELOAD", "exec"} + steps({"churn=2"}), Arguments{"exec"} + linked_statically,
        Arguments{"unsetenv=LD_PRELOAD", "system=" + steps({})[0] + " churn=2"}}) {
    trace(steps(Arguments{"churn=1", "fork=1"} + rest));
    const Summary summary = by_size();
    EXPECT_EQ(markers_in(summary).allocations, 1);
    EXPECT_FALSE(summary.complete);
    EXPECT_THAT(summary.warnings, Contains(HasSubstr("steps")));
  }
}

TEST_F(Processes, that_outlive_the_first_stay_in_its_log) {
  const std::string script = R"("$0" await=go churn=1 exec "$0" churn=2 say=done &)";
  // The outer shell is untraced, and only keeps the process group alive.
  const std::string outer = R"(LD_PRELOAD="$1" sh -c "$2" "$0" && : > go && exec sleep 600)";
  Background shell({.arguments = {"sh", "-c", outer, steps({})[0], build_path("libmemlog.so"), script},
                    .folder = scratch.path()});
  shell.wait_for_output("done");
  EXPECT_EQ(markers_in(by_size()).allocations, 3);
  EXPECT_THAT(files_in(), ElementsAre("go", "memory.log"));
}

TEST_F(Processes, that_call_daemon_end_as_exits) {
  // cat ends when the daemon, the last holder of the pipe, has.
  trace(Arguments{"sh", "-c", R"("$0" churn=1 daemon churn=2 | cat)"} + steps({}));
  EXPECT_EQ(count_runs(expect_markers(3), "/steps"), 2);
}

TEST_F(Processes, find_a_relative_preload_after_a_change_of_folder) {
  const Path tracer = relative(build_path("libmemlog.so"), scratch.path());
  create_directories(scratch / "a/b/c/d");
  const Arguments then = Arguments{"chdir=a/b/c/d", "exec"} + steps({"churn=2"});
  trace(steps(Arguments{"churn=1"} + then), {{"LD_PRELOAD", tracer}});
  expect_markers(3);
  trace(Arguments{"bash", "-c", R"(cd a/b/c/d; "$0" churn=1; "$0" churn=2)"} + steps({}),
        {{"LD_PRELOAD", tracer}});
  expect_markers(3);
  EXPECT_THAT(files_in("a/b/c/d"), IsEmpty());
}

TEST_F(Processes, after_the_first_are_left_out_on_request) {
  const Outcome outcome = trace({compile("counted/spawn_children.c")}, {{"MEMLOG_CHILDREN", "0"}});
  const Summary summary = expect_markers(5);
  ASSERT_EQ(summary.processes.size(), 1);
  EXPECT_EQ(summary.processes[0].pid, outcome.pid);

  trace(steps(Arguments{"churn=1", "exec"} + steps({"churn=2", "fork=2", "churn=4"})),
        {{"MEMLOG_CHILDREN", "0"}});
  expect_markers(3);
  EXPECT_THAT(files_in(), ElementsAre("memory.log"));
}

TEST_F(Processes, get_a_file_each_when_the_name_has_their_id) {
  std::array<char, 256> host{};
  ASSERT_EQ(gethostname(host.data(), host.size() - 1), 0);
  create_directory(scratch / "logs");
  const Outcome outcome =
      trace(steps(Arguments{"churn=1", "chdir=/", "fork=2", "churn=2", "exec"} + steps({"churn=8"})),
            {{"MEMLOG_FILE", "logs/%h.%p.log"}});
  std::set<std::string> names;
  for (const ProcessSummary& process : expect_markers(21, {"logs"}).processes) {
    names.insert(std::string(host.data()) + "." + std::to_string(process.pid) + ".log");
  }
  EXPECT_EQ(names.size(), 3);
  EXPECT_EQ(files_in("logs"), Arguments(names.begin(), names.end()));
  expect_markers(1, {"logs/" + std::string(host.data()) + "." + std::to_string(outcome.pid) + ".log"});
}

TEST_F(Processes, that_name_another_file_start_their_own_run) {
  trace(steps(Arguments{"churn=1", "fork=1", "exec", "/usr/bin/env", "MEMLOG_FILE=inner.log"} +
              steps({"churn=2"})));
  EXPECT_EQ(markers_in(by_size()).allocations, 1);
  expect_markers(2, {"inner.log"});
}

TEST_F(Processes, ten_thousand_of_them_are_counted_in_a_small_log) {
  trace(steps({"fork=10000", "churn=3"}));
  EXPECT_EQ(expect_markers(30'000).processes.size(), 10'001);
  EXPECT_LE(log_bytes(), 10'000 * 16 * kibibyte);
}

using Threads = TracerTest;

TEST_F(Threads, ten_thousand_of_them_are_counted_in_a_small_log) {
  trace(steps({"threads=10000"}));
  EXPECT_LT(expect_markers(10'000).peak_rss_bytes, 16 * mebibyte);
  EXPECT_LE(log_bytes(), 10'000 * 16 * kibibyte);
}

TEST_F(Threads, appear_by_name) {
  trace({compile("tracer/named_threads.c")});
  const std::map<std::string, int> threads{{"itself", 1}, {"late", 2}, {"by-another", 4}, {"unfinished", 8}};
  const Arguments rows = summarize(scratch, {"--by", "thread"}).row_names();
  for (const auto& [name, count] : threads) {
    SCOPED_TRACE(name);
    ASSERT_THAT(rows, Contains(HasSubstr(name)));
    expect_markers(count, {"--thread", name});
  }
}

using Confinement = TracerTest;

TEST_F(Confinement, by_closing_all_and_dropping_privileges_loses_nothing) {
  SKIP_UNLESS_ROOT();
  trace(steps(
      {"closefrom", "setuid", "churn=100000", "closefrom", "thread-churn=1000", "fork=2", "churn=100000"}));
  expect_markers(301'000);
}

TEST_F(Confinement, by_dropping_privileges_before_an_exec_loses_nothing) {
  SKIP_UNLESS_ROOT();
  const std::string program = share(steps({})[0]);
  trace({program, "churn=1", "setuid", "exec", program, "churn=100000"},
        {{"LD_PRELOAD", share(build_path("libmemlog.so"))}});
  expect_markers(100'001);
}

TEST_F(Confinement, in_an_empty_root_loses_nothing) {
  SKIP_UNLESS_ROOT();
  create_directory(scratch / "jail");
  trace(steps({"chroot=jail", "closefrom", "churn=100000", "fork=1", "thread-churn=100000"}));
  expect_markers(200'000);
  EXPECT_THAT(files_in("jail"), IsEmpty());
}

TEST_F(Confinement, in_new_namespaces_loses_nothing) {
  SKIP_WITHOUT_NAMESPACES();
  // Two processes of this run have the id 1.
  trace(
      steps(Arguments{"churn=1", "fork=2", "unshare", "fork=1", "churn=50000", "exec"} + steps({"churn=2"})));
  expect_markers(100'005);
}

using Runs = TracerTest;

TEST_F(Runs, replace_a_finished_log_without_touching_its_readers) {
  trace(steps({"churn=100000"}));
  create_hard_link(scratch / "memory.log", scratch / "held");
  trace(steps({"churn=7"}));
  expect_markers(7);
  expect_markers(100'000, {"held"});
  EXPECT_THAT(files_in(), ElementsAre("held", "memory.log"));
}

TEST_F(Runs, replace_the_log_of_a_killed_run) {
  EXPECT_EQ(run(traced(scratch, steps({"churn=100", "kill"}))).status, 128 + SIGKILL);
  trace(steps({"churn=7"}));
  expect_markers(7);
}

TEST_F(Runs, that_find_the_log_in_use_add_their_process_id_to_its_name) {
  Background first(traced(scratch, steps({"churn=1", "closefrom", "say=ready", "await=go", "churn=100000"})));
  first.wait_for_output("ready");
  const Outcome second = trace(steps(Arguments{"churn=5", "fork=1", "exec"} + steps({"churn=2"})));
  scratch.write("go", "");
  EXPECT_EQ(first.wait().status, 0);
  expect_markers(100'001);
  expect_markers(7, {"memory.log." + std::to_string(second.pid)});
}

TEST_F(Runs, that_start_at_the_same_moment_all_keep_their_data) {
  const std::string script =
      R"(for i in 1 2 3 4 5 6; do LD_PRELOAD="$1" "$0" churn=$i say=+ await=../go & done; wait)";
  for (int round = 0; round < 10; ++round) {
    std::filesystem::remove_all(scratch / "logs");
    std::filesystem::remove(scratch / "go");
    create_directory(scratch / "logs");
    if (round % 2 == 1) trace(steps({"churn=1000"}), {{"MEMLOG_FILE", "logs/memory.log"}});
    Background shell({.arguments = {"sh", "-c", script, steps({})[0], build_path("libmemlog.so")},
                      .folder = scratch / "logs"});
    shell.wait_for_output("++++++");
    scratch.write("go", "");
    EXPECT_EQ(shell.wait().err, "");
    EXPECT_EQ(files_in("logs").size(), 6);
    expect_markers(21, {"logs"});
  }
}

TEST_F(Runs, of_memlog_report_under_a_stray_preload_leave_the_log_alone) {
  trace(steps({"churn=7"}));
  const std::string before = read_file(scratch / "memory.log");
  EXPECT_THAT(trace({build_path("memlog-report"), "--by", "size"}).out, HasSubstr("7777"));
  EXPECT_TRUE(read_file(scratch / "memory.log") == before);
  EXPECT_THAT(files_in(), ElementsAre("memory.log"));
}

}  // namespace
}  // namespace memlog::test
