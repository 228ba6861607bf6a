#include "launcher/supervisor.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "launcher/failure.h"

namespace memlog::launcher {
namespace {

sigset_t all_signals() {
  sigset_t set;
  sigfillset(&set);
  return set;
}

sigset_t only(int signal_number) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal_number);
  return set;
}

/// Lets the signal's default action happen to the launcher. Returns once it is continued, if it stopped.
void suffer(int signal_number) {
  const sigset_t set = only(signal_number);
  const sighandler_t action = signal(signal_number, SIG_DFL);
  raise(signal_number);
  sigprocmask(SIG_UNBLOCK, &set, nullptr);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  signal(signal_number, action);
}

bool is_job_control_stop(int signal_number) {
  return signal_number == SIGTSTP || signal_number == SIGTTIN || signal_number == SIGTTOU;
}

bool holds_terminal() {
  const int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (terminal < 0) return false;
  const bool holds = tcgetpgrp(terminal) == getpgrp();
  close(terminal);
  return holds;
}

/// Answers each signal number with whether that signal was pending. All are blocked.
[[noreturn]] void be_witness(int socket, std::span<char*> argv) {
  for (char* argument : argv) std::memset(argument, 0, std::strlen(argument));
  prctl(PR_SET_NAME, "signal-witness");
  for (int signal_number = 0; read(socket, &signal_number, sizeof signal_number) > 0;) {
    const sigset_t set = only(signal_number);
    const timespec no_wait{};
    const bool pending = sigtimedwait(&set, nullptr, &no_wait) > 0;
    if (write(socket, &pending, sizeof pending) < 0) break;
  }
  _exit(0);
}

/// Returns only on failure, with errno set.
void execute(const Invocation& invocation) {
  for (const auto& [name, value] : invocation.variables) setenv(name.c_str(), value.c_str(), 1);
  if (invocation.output_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
  std::vector<const char*> arguments;
  for (const std::string& argument : invocation.arguments) arguments.push_back(argument.c_str());
  arguments.push_back(nullptr);
  // execvp hands to the shell whatever the kernel refuses, even a program for another architecture.
  (invocation.needs_shell ? execvp : execv)(invocation.path.c_str(), const_cast<char**>(arguments.data()));
}

}  // namespace

// With SIGCHLD ignored, as it may be by inheritance, the kernel would discard the command's status.
Supervisor::Supervisor(std::span<char*> argv) : inherited_child_action_(signal(SIGCHLD, SIG_DFL)) {
  const sigset_t all = all_signals();
  sigprocmask(SIG_SETMASK, &all, &inherited_mask_);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
  witness_ = fork();
  if (witness_ == 0) {
    close(ends[0]);
    be_witness(ends[1], argv);
  }
  // Not in the place of a standard stream that was closed, where our messages would go to the witness.
  witness_socket_ = fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(ends[0]);
  close(ends[1]);
  const timeval patience{.tv_sec = 5, .tv_usec = 0};  // Somebody may have stopped the witness.
  setsockopt(witness_socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

Supervisor::~Supervisor() { dismiss_witness(); }

void Supervisor::dismiss_witness() {
  if (witness_ > 0) {
    kill(witness_, SIGKILL);
    waitpid(witness_, nullptr, 0);
  }
  close(witness_socket_);
  witness_ = witness_socket_ = -1;
}

// The kernel signals a group's newest members first, so the witness has a signal before the launcher does.
bool Supervisor::witness_got(int signal_number) {
  bool pending = false;
  if (send(witness_socket_, &signal_number, sizeof signal_number, MSG_NOSIGNAL) < 0 ||
      TEMP_FAILURE_RETRY(read(witness_socket_, &pending, sizeof pending)) <= 0) {
    dismiss_witness();
  }
  return pending;
}

void Supervisor::pass_on(const siginfo_t& signal, pid_t command) {
  const bool reached_command = witness_got(signal.si_signo) && getpgid(command) == getpgrp();
  const bool is_our_own =
      signal.si_code <= SI_USER && (signal.si_pid == command || signal.si_pid == getpid());
  if (reached_command || is_our_own) return;
  if (signal.si_code == SI_QUEUE) {
    sigqueue(command, signal.si_signo, signal.si_value);
  } else {
    kill(command, signal.si_signo);
  }
}

pid_t Supervisor::start(const Invocation& invocation) const {
  const auto failure = [&](int error) {
    return Failure(error == ENOENT ? Status::not_found : Status::cannot_execute,
                   fmt::format("cannot run {}: {}", invocation.path.native(), std::strerror(error)));
  };
  int errors[2];
  if (pipe2(errors, O_CLOEXEC) != 0) throw failure(errno);
  const pid_t launcher = getpid();
  const pid_t command = fork();
  if (command == 0) {
    // SIGKILL can't be passed on, so the kernel does it.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != launcher) _exit(1);
    signal(SIGCHLD, inherited_child_action_);
    sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
    execute(invocation);
    const int error = errno;
    _exit(write(errors[1], &error, sizeof error) < 0 ? static_cast<int>(Status::cannot_execute) : 0);
  }
  int error = command < 0 ? errno : 0;
  close(errors[1]);
  if (command > 0 && read(errors[0], &error, sizeof error) > 0) waitpid(command, nullptr, 0);
  close(errors[0]);
  if (error != 0) throw failure(error);
  return command;
}

Ended Supervisor::wait_for(pid_t command) {
  const sigset_t all = all_signals();
  int stopped_by = 0;
  bool asked_to_stop = false;
  for (siginfo_t signal{};;) {
    if (sigwaitinfo(&all, &signal) < 0) continue;
    if (signal.si_signo != SIGCHLD) pass_on(signal, command);
    if (is_job_control_stop(signal.si_signo)) asked_to_stop = true;
    if (signal.si_signo == SIGCONT) asked_to_stop = false;
    rusage usage{};
    for (int status = 0; wait4(command, &status, WNOHANG | WUNTRACED | WCONTINUED, &usage) > 0;) {
      if (WIFEXITED(status) || WIFSIGNALED(status))
        return {command, status, static_cast<uint64_t>(usage.ru_maxrss) * 1024};
      stopped_by = WIFSTOPPED(status) ? WSTOPSIG(status) : 0;
    }
    // The shell must see a suspended job stop. But whoever stops the command alone, by its pid, will
    // continue it alone, and nobody would wake the launcher.
    if (stopped_by != 0 && (asked_to_stop || (is_job_control_stop(stopped_by) && holds_terminal()))) {
      suffer(stopped_by);
      stopped_by = 0;
      asked_to_stop = false;
    }
  }
}

void end_like(int wait_status) {
  if (WIFEXITED(wait_status)) std::exit(WEXITSTATUS(wait_status));
  prctl(PR_SET_DUMPABLE, 0);  // The launcher's core would replace the command's.
  suffer(WTERMSIG(wait_status));
  std::exit(128 + WTERMSIG(wait_status));  // A container's first process survives its own signals.
}

}  // namespace memlog::launcher
