// The tracer's settings, what it keeps private, and what it asks of the loader.
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "end_to_end/tracer/tracer_test.h"

namespace memlog::test {
namespace {

using Settings = TracerTest;

TEST_F(Settings, a_bad_value_gets_one_line_for_the_whole_run_and_the_default) {
  const std::vector<std::pair<std::string, std::string>> bad{
      {"MEMLOG_INTERVAL", "soon"},    {"MEMLOG_INTERVAL", "0"},     {"MEMLOG_INTERVAL", "-5ms"},
      {"MEMLOG_DEPTH", "deep"},       {"MEMLOG_DEPTH", "-1"},       {"MEMLOG_DEPTH", "99999999999999999999"},
      {"MEMLOG_MAX_SIZE", "12 cows"}, {"MEMLOG_MAX_SIZE", "1\n2"},  {"MEMLOG_CHILDREN", "2"},
      {"MEMLOG_PAUSED", "maybe"},     {"MEMLOG_SIGNAL", "NOPE"},    {"MEMLOG_SIGNAL", "KILL"},
      {"MEMLOG_CPU_HZ", "fast"},      {"MEMLOG_INSTRUCTIONS", "x"}, {"MEMLOG_SAMPLE", "some"}};
  for (const auto& [name, value] : bad) {
    SCOPED_TRACE(::testing::Message() << name << "=" << value);
    const Arguments command = steps(Arguments{"churn=1", "fork=1", "exec"} + steps({"churn=2"}));
    const Outcome outcome = run_ok(traced(scratch, command, {{name, value}}));
    expect_one_line(outcome.err);
    EXPECT_THAT(outcome.err, HasSubstr(name));
    EXPECT_EQ(expect_markers(3).interval_ms, 10);
  }
}

TEST_F(Settings, empty_values_are_the_defaults) {
  trace(steps({"churn=3"}),
        {{"MEMLOG_FILE", ""}, {"MEMLOG_DEPTH", ""}, {"MEMLOG_INTERVAL", ""}, {"MEMLOG_SAMPLE", ""}});
  expect_markers(3);
}

TEST_F(Settings, the_interval_is_the_timelines_step) {
  for (const auto& [text, step_ms] : {std::pair{"250ms", 250}, {"2S", 2000}, {"1.5m", 90'000}}) {
    trace(steps({"churn=1"}), {{"MEMLOG_INTERVAL", text}});
    EXPECT_EQ(summarize(scratch).interval_ms, step_ms);
  }
}

TEST_F(Settings, the_depth_limits_stacks_and_zero_leaves_only_scopes) {
  const std::string program = compile("tracer/annotated.c");
  const Arguments outermost{"--rule", "outermost = main"};
  trace({program});
  EXPECT_THAT(summarize(scratch, outermost).row_names(), Contains("outermost"));
  trace({program}, {{"MEMLOG_DEPTH", "1"}});
  EXPECT_THAT(summarize(scratch, outermost).row_names(), Not(Contains("outermost")));
  trace({program}, {{"MEMLOG_DEPTH", "0"}});
  EXPECT_THAT(
      summarize(scratch).row_names(),
      ::testing::UnorderedElementsAre("parser", "parser/lexer/token", "recursive", "first", "other", "?"));
}

TEST_F(Settings, the_signal_switches_recording_on_and_off) {
  Background program(
      traced(scratch, steps({"churn=1", "say=a", "await=on", "churn=2", "say=b", "await=off", "churn=4"}),
             {{"MEMLOG_PAUSED", "1"}, {"MEMLOG_SIGNAL", "usr2"}}));
  for (const auto& [said, awaited] : {std::pair{"a", "on"}, {"b", "off"}}) {
    program.wait_for_output(said);
    program.send(SIGUSR2);
    scratch.write(awaited, "");
  }
  EXPECT_EQ(program.wait().status, 0);
  expect_markers(2);
}

using TimeMarks = TracerTest;

TEST_F(TimeMarks, put_the_first_event_after_a_long_sleep_in_its_own_step) {
  trace(steps({"churn=50000", "keep=1000", "sleep=400", "keep=2000", "sleep=400"}));
  const Summary summary = by_size({"--interval", "10ms"});
  // A busy machine can only lengthen a sleep. The slack is one step and one tick of the coarse clock.
  const std::vector<int64_t> early = summary.row("1000").timeline;
  const std::vector<int64_t> late = summary.row("2000").timeline;
  EXPECT_GE(std::ranges::count(late, 0) - std::ranges::count(early, 0), 38);
  EXPECT_GE(std::ranges::count(late, 2000), 38);
  EXPECT_GE(summary.duration_ms, 800);
}

using Privacy = TracerTest;

TEST_F(Privacy, only_the_owner_can_read_the_log) {
  permissions(scratch.write("memory.log", ""), std::filesystem::perms::all);
  const mode_t before = umask(0);
  trace(steps({"churn=1"}));
  umask(before);
  EXPECT_EQ(static_cast<int>(status(scratch / "memory.log").permissions()), 0600);
}

TEST_F(Privacy, the_log_holds_no_heap_contents_and_no_environment) {
  trace(steps({"exec", compile("tracer/secrets.c")}), {{"SECRET", "swordfish-swordfish"}});
  const std::string log = read_file(scratch / "memory.log");
  EXPECT_NE(log.find("/secrets"), std::string::npos) << "text in the log is expected to be plain";
  EXPECT_EQ(log.find("swordfish"), std::string::npos);
  EXPECT_EQ(log.find("SECRET"), std::string::npos);
}

TEST_F(Privacy, a_setuid_program_ignores_the_settings) {
  SKIP_UNLESS_ROOT();
  // The loader ignores a preloaded path in secure mode, so this program is linked with the tracer.
  const std::string tracer = share(build_path("libmemlog.so"));
  const std::string program = share(compile(
      "tracer/secure_mode.c", {"-Wl,--no-as-needed", tracer, "-Wl,-rpath," + scratch.path().string()}));
  const Command command{
      .arguments = {program}, .folder = scratch.path(), .environment = {{"MEMLOG_FILE", "chosen.log"}}};
  ASSERT_EQ(run_ok(command).out, "0");
  ASSERT_TRUE(std::filesystem::remove(scratch / "chosen.log"));

  constexpr uid_t nobody = 65534;
  ASSERT_EQ(chown(program.c_str(), nobody, nobody), 0);
  ASSERT_EQ(chmod(program.c_str(), S_ISUID | 0755), 0);
  if (run_ok(command).out != "1") GTEST_SKIP() << "setuid has no effect in the temporary folder";
  EXPECT_THAT(files_in(), ElementsAre("libmemlog.so", "secure_mode"));
}

std::set<std::string> words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

std::set<std::string> inspect_tracer(const std::string& script) {
  return words_of(run_ok({.arguments = {"sh", "-c", script, build_path("libmemlog.so")}}).out);
}

TEST(Linking, needs_only_libc) {
  std::set<std::string> needed = inspect_tracer(R"(objdump -p "$0" | sed -n 's/ *NEEDED//p')");
  // The loader is part of glibc, and is in every process.
  std::erase_if(needed, [](const std::string& name) { return name.starts_with("ld-linux"); });
  EXPECT_THAT(needed, ElementsAre("libc.so.6"));
}

TEST(Linking, exports_only_the_hooks) {
  const std::set<std::string> expected = words_of(R"(
      malloc calloc realloc reallocarray free posix_memalign aligned_alloc memalign valloc pvalloc
      __libc_malloc __libc_free __libc_calloc __libc_realloc __libc_memalign __libc_valloc __libc_pvalloc
      dlopen dlmopen sbrk __sbrk
      _Znwm _ZnwmRKSt9nothrow_t _ZnwmSt11align_val_t _ZnwmSt11align_val_tRKSt9nothrow_t
      _Znam _ZnamRKSt9nothrow_t _ZnamSt11align_val_t _ZnamSt11align_val_tRKSt9nothrow_t
      _ZdlPv _ZdlPvm _ZdlPvRKSt9nothrow_t
      _ZdlPvSt11align_val_t _ZdlPvmSt11align_val_t _ZdlPvSt11align_val_tRKSt9nothrow_t
      _ZdaPv _ZdaPvm _ZdaPvRKSt9nothrow_t
      _ZdaPvSt11align_val_t _ZdaPvmSt11align_val_t _ZdaPvSt11align_val_tRKSt9nothrow_t
      mmap mmap64 mremap munmap mprotect pkey_mprotect shmat shmdt mlockall
      _exit _Exit _Fork daemon clone posix_spawn posix_spawnp system popen pclose setns
      pthread_setname_np
      execve execv execvp execvpe fexecve execveat execl execlp execle
      wait waitpid wait3 wait4 waitid
      close close_range closefrom dup dup2 dup3 fcntl fcntl64
      sigaction signal __sysv_signal sigwait sigwaitinfo sigtimedwait
      __sigaction bsd_signal ssignal sysv_signal sigset sigignore prctl syscall
      sigprocmask pthread_sigmask sigblock sigsetmask siggetmask sighold sigrelse __xpg_sigpause
      sigsuspend ppoll __ppoll_chk pselect epoll_wait epoll_pwait epoll_pwait2 vfork
      __sigsetjmp longjmp _longjmp siglongjmp __longjmp_chk getcontext setcontext swapcontext
      pthread_create thrd_create __cyg_profile_func_enter __cyg_profile_func_exit confstr __asan_default_options
      memlog_control memlog_take_step
  )");
  EXPECT_THAT(inspect_tracer(R"(nm -D --defined-only "$0" | awk '$2 != "A" { sub(/@.*/, ""); print $3 }')"),
              ::testing::ContainerEq(expected));
}

}  // namespace
}  // namespace memlog::test
