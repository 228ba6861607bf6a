// Signals and the terminal treat a launched command as they would the bare one.
#include <gmock/gmock.h>
#include <poll.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "support/programs.h"
#include "support/tracing.h"

namespace memlog::test {
namespace {

using testing::HasSubstr;

Command launched(const Scratch& scratch, Arguments arguments) {
  arguments.insert(arguments.begin(), build_path("memlog"));
  return {.arguments = arguments, .folder = scratch.path()};
}

/// A command on a terminal of its own.
class Terminal {
 public:
  explicit Terminal(const Command& command) : pid_(forkpty(&master_, nullptr, nullptr, nullptr)) {
    if (pid_ != 0) return;
    // A test that was started in the background inherits some of these as ignored.
    for (const int number : {SIGINT, SIGQUIT, SIGHUP, SIGTSTP, SIGTTIN, SIGTTOU}) signal(number, SIG_DFL);
    current_path(command.folder);
    setenv("HISTFILE", "/dev/null", 1);
    std::vector<const char*> argv;
    for (const std::string& argument : command.arguments) argv.push_back(argument.c_str());
    argv.push_back(nullptr);
    execvp(argv[0], const_cast<char**>(argv.data()));
    _exit(127);
  }
  ~Terminal() {
    if (pid_ <= 0) return;
    kill(pid_, SIGKILL);
    hang_up();
    wait();
  }

  void type(std::string_view keys) const { ASSERT_GT(write(master_, keys.data(), keys.size()), 0); }
  void hang_up() { close(std::exchange(master_, -1)); }

  /// Reads on until `text` has appeared.
  void await(const std::string& text) {
    constexpr int patience_ms = 120'000;
    while (unread_.find(text) == std::string::npos) {
      pollfd readable{master_, POLLIN, 0};
      char buffer[4096];
      const ssize_t size = poll(&readable, 1, patience_ms) > 0 ? read(master_, buffer, sizeof buffer) : 0;
      if (size <= 0) throw std::runtime_error("the terminal never showed '" + text + "', only: " + unread_);
      unread_.append(buffer, static_cast<size_t>(size));
    }
    unread_.erase(0, unread_.find(text) + text.size());
  }

  /// Returns the wait status.
  int wait() {
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return status;
  }

 private:
  int master_ = -1;
  pid_t pid_;
  std::string unread_;
};

TEST(LauncherSignals, CtrlCStopsTheCommandAndStillGivesTheReport) {
  const Scratch scratch;
  Terminal terminal(launched(scratch, {"--by", "function", compile("launcher/count_signals.c")}));
  terminal.await("ready");
  terminal.type("\x03");
  terminal.await("_IO_file_doallocate");
  terminal.await("the log is");
  const int status = terminal.wait();
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGINT) << status;
}

TEST(LauncherSignals, ACommandThatHandlesCtrlCKeepsItsTerminalAndItsStatus) {
  const Scratch scratch;
  Terminal terminal(launched(
      scratch,
      {"perl", "-e", R"($| = 1; $SIG{INT} = sub { print "caught\n" }; print "ready\n"; exit <STDIN>)"}));
  terminal.await("ready");
  terminal.type("\x03");
  terminal.type("7\n");
  terminal.await("caught");
  terminal.await("the log is");
  const int status = terminal.wait();
  EXPECT_TRUE(WIFEXITED(status) && WEXITSTATUS(status) == 7) << status;
}

TEST(LauncherSignals, CtrlZSuspendsTheJobAndFgResumesIt) {
  const Scratch scratch;
  Terminal terminal({.arguments = {"env", "LC_ALL=C", "bash", "--norc", "-i"}, .folder = scratch.path()});
  scratch.write("echo.sh", "echo ready; read line; echo \"got $line\"; exit 9");
  terminal.type(build_path("memlog").native() + " sh echo.sh\n");
  terminal.await("ready");
  terminal.type("\x1a");
  terminal.await("Stopped");
  terminal.await("echo.sh");
  terminal.type("fg; echo status=$?\n");
  terminal.await("echo.sh");
  terminal.type("more\n");
  terminal.await("got more");
  terminal.await("the log is");
  terminal.await("status=9");
}

TEST(LauncherSignals, AHangUpReachesTheCommand) {
  const Scratch scratch;
  Terminal terminal(launched(scratch, {compile("launcher/count_signals.c")}));
  terminal.await("ready");
  terminal.hang_up();
  const int status = terminal.wait();
  EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGHUP) << status;
}

TEST(LauncherSignals, EachSignalArrivesOnceWhetherSentToTheLauncherOrItsGroup) {
  const Scratch scratch;
  for (const int sign : {1, -1}) {
    Background launcher(launched(scratch, {"--no-report", compile("launcher/count_signals.c")}));
    launcher.wait_for_output("ready");
    for (int i = 0; i < 20; ++i) kill(sign * launcher.pid(), SIGRTMIN);
    EXPECT_EQ(launcher.stop(SIGRTMIN + 1).out, "ready\n20\n") << sign;
  }
}

TEST(LauncherSignals, TerminationIsPassedOnAndReported) {
  const Scratch scratch;
  Background launcher(launched(scratch, {compile("launcher/count_signals.c")}));
  launcher.wait_for_output("ready");
  const Outcome outcome = launcher.stop(SIGTERM);
  EXPECT_EQ(outcome.status, 128 + SIGTERM);
  EXPECT_THAT(outcome.err, HasSubstr("the log is"));
}

TEST(LauncherSignals, DiesOfTheSignalThatKilledTheCommand) {
  const Scratch scratch;
  for (const int number : {SIGKILL, SIGSEGV}) {
    Terminal terminal(
        launched(scratch, {"sh", "-c", "ulimit -c 0; kill -" + std::to_string(number) + " $$"}));
    terminal.await("the log is");
    const int status = terminal.wait();
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == number && !WCOREDUMP(status)) << status;
  }
}

TEST(LauncherSignals, KillingTheLauncherKillsTheCommand) {
  const Scratch scratch;
  // The pipe stays open, and the shell waits, for as long as the command lives.
  const Outcome outcome =
      run({.arguments = {"sh", "-c", R"("$0" sh -c 'kill -9 $PPID; exec sleep 999' | cat; echo ended)",
                         build_path("memlog")},
           .folder = scratch.path()});
  EXPECT_EQ(outcome.out, "ended\n");
}

TEST(LauncherSignals, ACommandStoppedAndContinuedByItsPidRunsOn) {
  const Scratch scratch;
  const std::string script =
      "(until grep -q '^State:.T' /proc/$$/status; do :; done; kill -CONT $$) & kill -STOP $$; exit 3";
  EXPECT_EQ(run(launched(scratch, {"--no-report", "sh", "-c", script})).status, 3);
}

TEST(LauncherSignals, TheCommandInheritsTheSameMaskAndIgnoredSignals) {
  const Scratch scratch;
  const auto signals_under = [&](const std::string& wrapper) {
    std::string masks = run_ok({.arguments = {"env", "--ignore-signal=CHLD,HUP", "--block-signal=USR1",
                                              wrapper, "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"},
                                .folder = scratch.path()})
                            .out;
    // This digit has signal 33, which the C library lets no program use, and which the tracer shares with it.
    char& digit = masks.at(masks.size() - 10);
    digit = static_cast<char>(digit & ~1);
    return masks;
  };
  EXPECT_EQ(signals_under(build_path("memlog")), signals_under("env"));
}

}  // namespace
}  // namespace memlog::test
