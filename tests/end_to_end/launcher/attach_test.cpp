// memlog --pid, on a program whose truth is known and that dies of any disturbance, and allocators that only
// the launcher's patches can trace.
#include "end_to_end/launcher/attach_test.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

namespace memlog::test {
namespace {

using nlohmann::json;
using namespace std::chrono_literals;

/// What attaching changes for a while: descriptors, signals, timers, and the code of the executable and the C
/// library.
std::string state_of(pid_t pid) {
  const Path proc = "/proc/" + std::to_string(pid);
  std::string state = read_file(proc / "timers");
  for (const char* label : {"TracerPid", "SigBlk", "SigIgn", "SigCgt", "Threads"})
    state += status_of(pid, label) + '\n';
  for (const auto& entry : std::filesystem::directory_iterator(proc / "fd"))
    state += entry.path().string() + '\n';
  std::istringstream maps(read_file(proc / "maps"));
  std::ifstream memory(proc / "mem");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" r-xp ") == std::string::npos || line.find("libmemlog") != std::string::npos ||
        line.ends_with(']'))
      continue;
    const uint64_t start = std::stoull(line, nullptr, 16);
    std::string code(std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - start, '\0');
    memory.seekg(static_cast<std::streamoff>(start)).read(code.data(), std::ssize(code));
    state += line + ' ' + std::to_string(std::hash<std::string>{}(code)) + '\n';
  }
  return state;
}

void kill_with_helpers(Background& attached) {
  attached.send(SIGSTOP);
  const std::string id = std::to_string(attached.pid());
  std::ifstream children("/proc/" + id + "/task/" + id + "/children");
  for (pid_t helper = 0; children >> helper;) kill(helper, SIGKILL);
  attached.stop(SIGKILL);
}

class Attaching : public LauncherTest {
 protected:
  /// `command` ends with the service's program.
  void start(const Arguments& command = {compile("attach/service.c")}, const Environment& environment = {}) {
    std::filesystem::remove(scratch / "commands");
    mkfifo((scratch / "commands").c_str(), 0666);
    permissions(scratch / "commands", std::filesystem::perms::all);
    service.emplace(Command{
        .arguments = command + Arguments{"commands"}, .folder = scratch.path(), .environment = environment});
    service->wait_for_output("<0>");
    pid = service->pid();
    told_count_ = 0;
  }
  void send(const std::string& command) const { std::ofstream(scratch / "commands") << command << '\n'; }
  void tell(const Arguments& commands) {
    for (const std::string& command : commands) {
      send(command);
      service->wait_for_output("<" + std::to_string(++told_count_) + ">");
    }
  }
  void expect_clean_exit() {
    send("exit");
    const Outcome outcome = service->wait();
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.err, "");
  }

  /// Has the service obey while it is attached to.
  Outcome record(const Arguments& commands, const Arguments& flags = {"--no-report"}, int status = 0) {
    const auto attached = attach(pid, flags);
    tell(commands);
    Outcome outcome = attached->stop(SIGINT);
    EXPECT_EQ(outcome.status, status) << outcome;
    EXPECT_THAT(outcome.err, Not(HasSubstr("cannot")));
    return outcome;
  }
  void expect_exact_counts() {
    record({"churn 1000"});
    expect_markers(1000);
  }
  void expect_refusal(const std::string& reason, const Arguments& flags = {}) {
    const std::string maps = read_file("/proc/" + std::to_string(pid) + "/maps");
    scratch.write("memory.log", "an earlier log");
    const Outcome outcome = run(launcher_for(pid, Arguments{"--duration", "1ms"} + flags));
    EXPECT_EQ(outcome.status, 125);
    EXPECT_THAT(outcome.err, HasSubstr(reason));
    expect_one_line(outcome.err);
    EXPECT_EQ(read_file("/proc/" + std::to_string(pid) + "/maps"), maps);
    EXPECT_EQ(read_file(scratch / "memory.log"), "an earlier log");
  }
  [[nodiscard]] json first_process() const { return report_json(scratch).at("processes").at(0); }
  [[nodiscard]] pid_t child_of(pid_t parent) const {
    const std::string id = std::to_string(parent);
    return std::stoi(read_file("/proc/" + id + "/task/" + id + "/children"));
  }

  std::optional<Background> service;
  pid_t pid = 0;

 private:
  int told_count_ = 0;
};

TEST_F(Attaching, counts_calls_through_copied_pointers_and_within_the_c_library) {
  start();
  tell({"churn 50"});
  const Outcome outcome = record({"churn 1000", "strdup", "free_old"}, {});
  tell({"churn 50"});
  const Summary summary = expect_markers(1001);
  EXPECT_EQ(summary.total.allocations, 1001);
  EXPECT_EQ(summary.total.inherited_frees, 100);
  EXPECT_THAT(summary.warnings, IsEmpty());
  EXPECT_EQ(summarize(scratch).row("churn_through_copies").allocations, 1000);
  EXPECT_EQ(first_process().at("attached"), true);
  EXPECT_EQ(first_process().at("ended"), "detached");
  EXPECT_EQ(first_process().at("allocator"), "glibc");
  EXPECT_GT(summary.peak_rss_bytes, mebibyte);
  EXPECT_THAT(outcome.err, HasSubstr("before is unknown"));

  run_ok(report_command(scratch, {"-o", "run.packed"}));
  const json packed = report_json(scratch, {"run.packed"});
  EXPECT_EQ(packed.at("processes").at(0), first_process());
  EXPECT_EQ(packed.at("total").at("inherited_frees"), 100);
  expect_clean_exit();
}

TEST_F(Attaching, leaves_the_process_as_it_was_and_works_again) {
  start();
  tell({"wait"});
  service->wait_until([&] { return state_of(pid).find("/fd/16") != std::string::npos; });
  const std::string before = state_of(pid);
  record({"churn 1"}, {"--no-report", "--cpu-hz", "100", "--signal", "USR2", "--snapshot", "USR1,1h"});
  EXPECT_EQ(state_of(pid), before);
  const std::string size = status_of(pid, "VmSize");
  for (int i = 0; i < 3; ++i) expect_exact_counts();
  EXPECT_EQ(state_of(pid), before);
  EXPECT_EQ(status_of(pid, "VmSize"), size);
  expect_clean_exit();
}

TEST_F(Attaching, loses_no_signal) {
  start();
  tell({"wait"});
  int sent_count = 0;
  {
    const std::jthread sender([&](const std::stop_token& token) {
      for (; !token.stop_requested(); std::this_thread::sleep_for(200us))
        sent_count += sigqueue(pid, SIGRTMIN, {}) == 0 ? 1 : 0;
    });
    for (int i = 0; i < attachment_count(4); ++i) visit(pid);
  }
  tell({"churn", "signals"});
  EXPECT_THAT(service->out_so_far(), HasSubstr("signals: " + std::to_string(sent_count) + "\n"));
  expect_clean_exit();
}

class AttachingWhile : public Attaching, public testing::WithParamInterface<const char*> {};

TEST_P(AttachingWhile, it_is_busy_harms_nothing) {
  start();
  const std::string command = GetParam() + (" " + compile_plugin("allocators/plugin.c"));
  tell({command, command});
  for (int i = 0; i < attachment_count(3); ++i) {
    visit(pid);
    const Summary summary = summarize(scratch);
    ASSERT_EQ(summary.total.unmatched_frees, 0);
    // A shell that it starts has no tracer.
    if (!command.starts_with("spawn")) {
      ASSERT_THAT(summary.warnings, IsEmpty());
    }
  }
  expect_clean_exit();
}

INSTANTIATE_TEST_SUITE_P(, AttachingWhile,
                         testing::Values("allocate", "compute", "fork_often", "spawn_often",
                                         "start_threads_often", "load_often"),
                         [](const auto& info) { return info.param; });

TEST_F(Attaching, to_a_stopped_process_leaves_it_stopped) {
  start();
  tell({"allocate"});
  const auto stop = [&] {
    service->send(SIGSTOP);
    service->wait_until([&] { return status_of(pid, "State").ends_with("(stopped)"); });
  };
  stop();
  const auto attached = attach(pid);
  send("churn 1000");
  service->wait_until([&] { return status_of(pid, "State").ends_with("(stopped)"); });
  EXPECT_EQ(service->out_so_far(), "<0>\n<1>\n");
  service->send(SIGCONT);
  service->wait_for_output("<2>");
  stop();
  EXPECT_THAT(attached->stop(SIGINT).err, Not(HasSubstr("cannot")));
  service->wait_until([&] { return status_of(pid, "State").ends_with("(stopped)"); });
  expect_markers(1000);
  service->send(SIGCONT);
  expect_clean_exit();
}

TEST_F(Attaching, to_another_users_process_needs_no_path_that_it_can_reach) {
  SKIP_UNLESS_ROOT();
  start({"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", share(compile("attach/service.c"))});
  permissions(scratch.path(), std::filesystem::perms::owner_all);
  record({"churn 1000"});
  expect_markers(1000);
  expect_clean_exit();
}

TEST_F(Attaching, into_a_container_needs_neither_proc_nor_our_files_there) {
  SKIP_UNLESS_ROOT();
  SKIP_WITHOUT_NAMESPACES();
  share(compile("attach/service.c"));
  constexpr char script[] =
      R"(mkdir -p root/usr && cp service root && ln commands root && ln -s usr/lib usr/lib64 root &&
      mount --rbind /usr root/usr && exec chroot root /service commands)";
  start({"unshare", "-mpnf", "sh", "-c", script});
  pid = child_of(pid);
  const auto attached = attach(pid);
  tell({"churn 1000", "keep_and_lose"});
  // Only the launcher can read its RSS.
  attached->wait_until([&] { return first_process().at("peak_rss_bytes") > mebibyte; });
  attached->stop(SIGINT);
  expect_markers(1100);
  EXPECT_EQ(first_process().at("pid"), 1);
  EXPECT_EQ(summarize(scratch).row("churn_through_copies").allocations, 1000);
  expect_clean_exit();
}

TEST_F(Attaching, follows_a_fork_and_detaches_from_the_child_too) {
  start();
  const std::string before = state_of(pid);
  record({"churn 10", "fork", "churn 1000", "free_old"});
  const Summary summary = expect_markers(1010);
  ASSERT_EQ(summary.processes.size(), 2U);
  EXPECT_EQ(summary.processes[1].ended, "detached");
  EXPECT_EQ(report_json(scratch).at("processes").at(1).at("attached"), false);
  EXPECT_EQ(status_of(child_of(pid), "SigCgt"), status_of(pid, "SigCgt"));
  EXPECT_EQ(state_of(pid), before);
  EXPECT_THAT(record({}).err, HasSubstr("attach to " + std::to_string(child_of(pid))));
  pid = child_of(pid);
  expect_exact_counts();
  expect_clean_exit();
}

TEST_F(Attaching, sees_modules_that_are_loaded_later_however_they_are_bound) {
  start();
  for (const std::string way : {"open", "open_deep", "open_apart"}) {
    copy_file(compile_plugin("allocators/plugin.c"), scratch / way);
    record({way + " ./" + way});
    expect_markers(10);
  }
  expect_clean_exit();
}

TEST_F(Attaching, ends_with_the_process_and_tells_how) {
  start();
  auto attached = attach(pid, {"--view", "leaks"});
  tell({"keep_and_lose"});
  send("exit 3");
  EXPECT_EQ(service->wait().status, 3);
  EXPECT_EQ(attached->wait().status, 0);
  expect_markers(100);
  EXPECT_EQ(first_process().at("ended"), "exit");
  EXPECT_EQ(report_json(scratch, {"--view", "leaks"}).at("total").at("unreachable_bytes"), 15000);

  start();
  attached = attach(pid, {"--max-peak", "1G"});
  tell({"churn 7"});
  service->stop(SIGKILL);
  EXPECT_EQ(attached->wait().status, 2);
  EXPECT_EQ(markers_in(by_size()).allocations, 7);
}

TEST_F(Attaching, ends_when_the_process_runs_another_program) {
  start();
  const auto attached = attach(pid);
  send("exec");
  EXPECT_EQ(attached->wait().status, 0);
  EXPECT_EQ(first_process().at("ended"), "exec");
  EXPECT_EQ(status_of(pid, "Name"), "Name:\tsleep");
  EXPECT_THAT(read_file("/proc/" + std::to_string(pid) + "/maps"), Not(HasSubstr("memlog.so")));
  for (const auto& entry : std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/fd"))
    EXPECT_NE(read_symlink(entry.path()).filename(), "memory.log");
}

TEST_F(Attaching, to_a_process_that_exits_meanwhile_leaves_its_status_alone) {
  for (int i = 0; i < attachment_count(8); ++i) {
    start();
    Background attached(launcher_for(pid, {"--no-report", "--duration", "1ms"}));
    std::this_thread::sleep_for(i % 16 * 5ms);
    expect_clean_exit();
    const Outcome outcome = attached.wait();
    EXPECT_THAT(outcome.status, testing::AnyOf(0, 125)) << outcome;
    EXPECT_THAT(outcome.err, testing::ContainsRegex("attached to|has ended|no such process|is ending"));
  }
}

TEST_F(Attaching, is_undone_if_the_launcher_is_killed) {
  start();
  const std::string before = state_of(pid);
  attach(pid)->stop(SIGKILL);
  service->wait_until([&] {
    try {
      return state_of(pid) == before;
    } catch (const std::exception&) {
      return false;  // A descriptor went while it was being listed.
    }
  });
  EXPECT_EQ(first_process().at("ended"), "detached");
  expect_clean_exit();
}

TEST_F(Attaching, ends_by_itself_if_nobody_is_left_to_detach) {
  start();
  kill_with_helpers(*attach(pid));
  service->wait_until([&] {
    tell({"churn 1"});
    return first_process().at("ended") == "detached";
  });
  const int64_t size_bytes = log_bytes();
  tell({"churn 1000000"});
  EXPECT_EQ(log_bytes(), size_bytes);
  expect_clean_exit();
}

TEST_F(Attaching, harms_nothing_whenever_all_of_the_launchers_processes_are_killed) {
  for (int i = 0; i < attachment_count(10); ++i) {
    if (i % 2 == 0) {
      if (service) expect_clean_exit();
      start();
      tell({"allocate", "compute"});
    }
    Background attached(launcher_for(pid, {"--no-report", "--duration", "5ms"}));
    std::this_thread::sleep_for(i * 7919 % 90 * 1ms);
    kill_with_helpers(attached);
    tell({"churn 10"});
    if (i % 2 == 1) expect_exact_counts();
  }
  expect_clean_exit();
}

TEST_F(Attaching, takes_a_snapshot_as_it_leaves_in_which_older_blocks_hold_newer_ones) {
  start();
  record({"keep_and_lose"}, {"--max-unreachable", "14000"}, 1);
  const json leaks = report_json(scratch, {"--view", "leaks"}).at("total");
  EXPECT_EQ(leaks.at("live_bytes"), 27000);
  EXPECT_EQ(leaks.at("unreachable_bytes"), 15000);
  EXPECT_EQ(row_named(report_json(scratch, {"--view", "holders"}), "g_kept").at("retained_bytes"), 10000);
  EXPECT_GT(report_json(scratch, {"--view", "resident"}).at("rss_bytes"), mebibyte);
  expect_clean_exit();
}

TEST_F(Attaching, leaves_threads_asleep_that_its_snapshot_has_interrupted) {
  start();
  tell({"wait"});
  for (int i = 0; i < 3; ++i) record({"churn 1"}, {"--view", "leaks"});
  expect_exact_counts();
  expect_clean_exit();
}

TEST_F(Attaching, names_pythons_frames_and_leaves_no_hook_in_the_interpreter) {
  start({"/usr/bin/python3", source_path("tests/programs/attach/service.py")});
  for (int i = 0; i < 2; ++i) {
    record({"serve", "serve"});
    EXPECT_THAT(run_ok(report_command(scratch, {"--stacks"})).out, HasSubstr("service.py:"));
    tell({"serve"});
  }
  expect_clean_exit();
}

TEST_F(Attaching, for_snapshots_clears_new_blocks_of_stale_pointers) {
  start();
  record({"lose_behind_stale_pointer"}, {"--view", "leaks"});
  EXPECT_EQ(report_json(scratch, {"--view", "leaks"}).at("total").at("unreachable_bytes"), 4000);
  expect_clean_exit();
}

TEST_F(Attaching, is_not_needed_for_a_snapshot_of_a_launched_static_jemalloc) {
  start({build_path("memlog"), "--no-report", "--snapshot", "exit",
         compile("attach/service.c", {"-l:libjemalloc_pic.a", "-lm"})});
  tell({"keep_and_lose", "lose_behind_stale_pointer"});
  expect_clean_exit();
  EXPECT_EQ(report_json(scratch, {"--view", "leaks"}).at("total").at("unreachable_bytes"), 19000);
}

TEST_F(Attaching, serves_budgets_scopes_spans_mappings_and_cpu_samples) {
  start();
  record({"churn 1"}, {"--max-peak", "8000"});
  record({"churn 1"}, {"--max-peak", "7000"}, 1);
  record({"annotate", "annotate", "map"}, {"--no-report", "--spans", "request"});
  EXPECT_EQ(summarize(scratch).row("request").allocations, 6);
  EXPECT_EQ(row_named(report_json(scratch, {"--view", "spans"}), "request").at("calls"), 2);
  EXPECT_EQ(summarize(scratch, {"--view", "mapped"}).total.live_bytes, 5 * mebibyte);
  record({"churn 2000000"}, {"--no-report", "--cpu-hz", "1000", "--sample", "1M"});
  EXPECT_NEAR(markers_in(by_size()).allocations, 2e6, 2e5);
  EXPECT_THAT(run_ok(report_command(scratch, {"--view", "cpu", "--stacks"})).out,
              HasSubstr("churn_through_copies"));
  tell({"annotate"});
  expect_clean_exit();
}

TEST_F(Attaching, keeps_the_programs_allocator) {
  for (const auto& [name, library] : {std::pair{"jemalloc", "libjemalloc.so.2"},
                                      {"mimalloc", "libmimalloc.so.2"},
                                      {"tcmalloc", "libtcmalloc_minimal.so.4"}}) {
    start({compile("attach/service.c")}, {{"LD_PRELOAD", library}});
    expect_exact_counts();
    EXPECT_EQ(first_process().at("allocator"), name);
    expect_clean_exit();
  }
  start({compile("attach/service.c", {"-l:libjemalloc_pic.a", "-lm"})});
  expect_exact_counts();
  EXPECT_EQ(first_process().at("allocator"), "jemalloc");
  expect_clean_exit();
}

TEST_F(Attaching, to_a_traced_process_watches_its_log_or_takes_a_snapshot) {
  start({compile("attach/service.c")},
        {{"LD_PRELOAD", build_path("libmemlog.so")}, {"MEMLOG_FILE", "own.log"}});
  tell({"keep_and_lose"});
  EXPECT_THAT(record({"churn 1000"}, {"-o", "report.json"}).err, HasSubstr("already traced"));
  EXPECT_EQ(
      row_named(json::parse(read_file(scratch / "report.json")), "churn_through_copies").at("allocations"),
      1000);
  EXPECT_FALSE(exists(scratch / "memory.log"));
  run_ok(launcher_for(pid, {"--snapshot", "now"}));
  EXPECT_EQ(report_json(scratch, {"--view", "leaks", "own.log"}).at("total").at("unreachable_bytes"), 15000);
  expect_clean_exit();
}

TEST_F(Attaching, twice_at_once_shares_the_first_log) {
  start();
  expect_refusal("not being traced", {"--snapshot", "now"});
  const auto first = attach(pid);
  const auto second = attach(pid, {"--file", "second.log"});
  tell({"keep_and_lose"});
  run_ok(launcher_for(pid, {"--snapshot", "now"}));
  first->stop(SIGTERM);
  EXPECT_THAT(second->wait().err, HasSubstr("keep_and_lose"));
  EXPECT_EQ(report_json(scratch, {"--view", "leaks"}).at("total").at("unreachable_bytes"), 15000);
  expect_clean_exit();
}

TEST_F(Attaching, is_refused_with_a_reason_and_no_change) {
  start({compile("attach/service.c", {"-static"})});
  expect_refusal("statically linked");
  expect_clean_exit();

  start();
  tell({"be_traced"});
  expect_refusal("Detach that first");
  expect_clean_exit();

  start();
  tell({"be_killed_for " + std::to_string(SYS_memfd_create)});
  expect_refusal("seccomp filter");
  expect_clean_exit();

  const Outcome outcome = run(launcher_for(pid));
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.err, HasSubstr("no such process"));
}

TEST_F(Attaching, to_a_musl_program_is_refused) {
  scratch.write("idle.c", "#include <unistd.h>\nint main(void) { return write(1, \"<0>\", 3) + pause(); }");
  run_ok({.arguments = {"musl-gcc", "idle.c", "-o", "idle"}, .folder = scratch.path()});
  start({scratch / "idle"});
  // Under Yama only root may look at it.
  expect_refusal(geteuid() == 0 ? "musl" : "cannot attach");
}

TEST_F(Attaching, keeps_to_a_seccomp_filter_that_it_can_live_with) {
  SKIP_UNLESS_ROOT();
  if (status_of(getpid(), "Seccomp") != "Seccomp:\t0")
    GTEST_SKIP() << "a filtered process can't read filters";
  start();
  tell({"be_killed_for " + std::to_string(SYS_getrusage), "be_killed_for " + std::to_string(SYS_flock)});
  expect_exact_counts();
  expect_clean_exit();
}

TEST_F(Attaching, without_the_right_says_what_would_help) {
  SKIP_UNLESS_ROOT();
  start();
  for (const char* name : {"libmemlog.so", "memlog-report"}) share(build_path(name));
  const Outcome outcome = run({.arguments = {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                                             share(build_path("memlog")), "--pid", std::to_string(pid)},
                               .folder = scratch.path()});
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(outcome.err, HasSubstr("another user. Run memlog as root"));
  expect_clean_exit();
}

class Patching : public LauncherTest {
 protected:
  void launch(const Arguments& command) const {
    EXPECT_EQ(run_ok(launcher(Arguments{"--no-report"} + command)).err, "");
  }
};

TEST_F(Patching, counts_a_static_jemalloc_once_a_call_in_threads_and_children) {
  const std::string program = compile("attach/linked_user.cpp", {"-l:libjemalloc_pic.a"});
  launch({"sh", "-c", "\"$0\"; :", program});
  EXPECT_EQ(expect_markers(3 * 700).processes.back().allocator, "jemalloc");
  EXPECT_EQ(summarize(scratch).row("use_each").allocations, 3 * 700);

  launch({program, "throw"});
  EXPECT_EQ(markers_in(by_size()).allocations, 3 * 700)
      << "an exception that leaves a hook hides no later call";

  run_ok(traced(scratch, {program}));
  EXPECT_THAT(summarize(scratch).warnings, Contains(HasSubstr("run `memlog COMMAND`")));
}

TEST_F(Patching, counts_a_prefixed_jemalloc_and_asks_for_the_symbols_of_a_stripped_one) {
  const Arguments jemalloc{"-DALLOCATE=our_malloc", jemalloc_behind("our_"), "-lm"};
  launch({compile("allocators/prefixed_user.c", jemalloc)});
  expect_whole(by_size());
  EXPECT_EQ(markers_in(by_size()).live_blocks, 1);
  EXPECT_EQ(by_size().processes.front().allocator, "jemalloc");

  launch({compile("allocators/prefixed_user.c", jemalloc + Arguments{"-s"})});
  EXPECT_FALSE(by_size().complete);
  EXPECT_THAT(by_size().warnings, Contains(HasSubstr("Keep its symbols")));
}

TEST_F(Patching, a_small_malloc_changes_no_register_that_its_callers_count_on) {
  launch({compile("attach/own_malloc.c")});
  expect_markers(100);
  EXPECT_EQ(summarize(scratch).row("main").allocations, 100);
}

TEST_F(Patching, tells_of_a_jemalloc_that_is_inlined_past_its_patches) {
  launch({compile("attach/inlined_user.c", {"-l:libjemalloc_pic.a", "-lm"})});
  EXPECT_FALSE(by_size().complete);
  EXPECT_THAT(by_size().warnings, Contains(HasSubstr("jemalloc is inlined")));
}

TEST_F(Patching, knows_each_allocator_by_its_names) {
  for (const auto& [name, allocator] : {std::pair{"je_malloc", "jemalloc"},
                                        {"_rjem_malloc", "jemalloc"},
                                        {"mi_malloc", "mimalloc"},
                                        {"tc_malloc", "tcmalloc"}}) {
    launch({compile(
        "allocators/prefixed_user.c",
        {std::string("-DALLOCATE=") + name, source_path("tests/programs/allocators/small_allocator.c")})});
    const Summary summary = by_size();
    expect_whole(summary);
    EXPECT_EQ(markers_in(summary).allocations, 1);
    EXPECT_EQ(summary.processes.front().allocator, allocator);
  }
}

TEST_F(Patching, counts_plugins_that_are_deeply_bound_or_in_another_namespace) {
  const std::string opens = compile("allocators/opens.c");
  for (const char* name : {"a", "b"}) copy_file(compile_plugin("allocators/plugin.c"), scratch / name);
  launch({opens, "deep", "./a", "plain", "./b"});
  expect_markers(20);
  launch({opens, "namespace", "./a", "namespace", "./a", "deep", "./b"});
  expect_markers(30);
  EXPECT_EQ(summarize(scratch).row("churn").allocations, 30);
}

}  // namespace
}  // namespace memlog::test
