#include "support/command.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <sstream>
#include <stdexcept>
#include <system_error>
#include <thread>

namespace memlog::test {
namespace {

/// Files rather than pipes, so that nothing blocks on a reader. Appending keeps several writers apart.
int memory_file(std::string_view content = {}) {
  const int file = memfd_create("test", MFD_CLOEXEC);
  if (file < 0 || pwrite(file, content.data(), content.size(), 0) != std::ssize(content) ||
      fcntl(file, F_SETFL, O_APPEND) != 0) {
    throw std::system_error(errno, std::generic_category(), "memfd_create");
  }
  return file;
}

std::string content_of(int file) { return read_file("/proc/self/fd/" + std::to_string(file)); }

/// Tests that use the library in their own process must not reach the machine's servers either.
[[maybe_unused]] const int without_debuginfod = unsetenv("DEBUGINFOD_URLS");

bool would_disturb(std::string_view name) {
  constexpr std::array<std::string_view, 6> names{"LD_PRELOAD", "NO_COLOR",  "COLUMNS",
                                                  "MAKEFLAGS",  "MAKELEVEL", "MFLAGS"};
  return name.starts_with("MEMLOG_") || name.starts_with("DEBUGINFOD_") ||
         std::ranges::find(names, name) != names.end();
}

std::vector<std::string> environment_with(const Environment& added) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    const std::string name = text.substr(0, text.find('='));
    if (!would_disturb(name) && !added.contains(name)) entries.push_back(text);
  }
  for (const auto& [name, value] : added) entries.push_back(std::string(name).append("=").append(value));
  return entries;
}

std::vector<char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::string joined(const Arguments& arguments) {
  std::string text;
  for (const std::string& argument : arguments) text += (text.empty() ? "" : " ") + argument;
  return text;
}

/// Undoes what the test inherited from a shell or from make, such as an ignored SIGINT.
void reset_signals() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
}

bool poll_until(const std::function<bool()>& condition, std::chrono::steady_clock::time_point deadline) {
  using std::chrono::microseconds;
  for (microseconds pause{200}; !condition(); pause = std::min(pause * 5 / 4, microseconds{10'000})) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  constexpr size_t shown_bytes = 4000;
  return stream << "status " << outcome.status << "\nstdout: " << outcome.out.substr(0, shown_bytes)
                << "\nstderr: " << outcome.err.substr(0, shown_bytes);
}

Background::Background(const Command& command)
    : name_(joined(command.arguments)),
      deadline_(std::chrono::steady_clock::now() + command.timeout),
      out_(memory_file()),
      err_(memory_file()) {
  const std::string& name = command.arguments.at(0);
  const Path executable =
      name.find('/') == std::string::npos ? find_command(name).value_or(name) : Path(name);
  const std::vector<std::string> environment = environment_with(command.environment);
  const std::vector<char*> argument_pointers = pointers_to(command.arguments);
  const std::vector<char*> environment_pointers = pointers_to(environment);
  const int input = memory_file(command.input);

  pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  // Both sides set the group, so that it exists whichever runs first.
  setpgid(pid_, pid_);
  if (pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    reset_signals();
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(input, STDIN_FILENO);
    dup2(out_, STDOUT_FILENO);
    dup2(err_, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    if (command.folder.empty() || chdir(command.folder.c_str()) == 0) {
      execve(executable.c_str(), argument_pointers.data(), environment_pointers.data());
    }
    std::perror(executable.c_str());
    _exit(127);
  }
  close(input);
}

Background::~Background() {
  if (!reaped_) reap();
  close(out_);
  close(err_);
}

std::string Background::out_so_far() const { return content_of(out_); }

std::string Background::err_so_far() const { return content_of(err_); }

void Background::wait_until(const std::function<bool()>& condition) const {
  bool holds = false;
  const auto settled = [&] {
    const bool ended = has_ended();
    holds = condition();
    return holds || ended;
  };
  if (!poll_until(settled, deadline_)) fail("timed out");
  if (!holds) fail("ended too early");
}

void Background::wait_for_output(const std::string& text) const {
  wait_until([&] { return out_so_far().find(text) != std::string::npos; });
}

void Background::send(int signal_number) const {
  if (!reaped_) kill(pid_, signal_number);
}

Outcome Background::wait() {
  wait_until([&] { return has_ended(); });
  Outcome outcome = reap();
  outcome.out = out_so_far();
  outcome.err = err_so_far();
  return outcome;
}

Outcome Background::stop(int signal_number) {
  send(signal_number);
  return wait();
}

bool Background::has_ended() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

Outcome Background::reap() {
  // Until its leader is reaped, the group's id can't have passed to a stranger.
  if (!reaped_) kill(-pid_, SIGKILL);
  reaped_ = true;
  int status = 0;
  rusage usage{};
  wait4(pid_, &status, 0, &usage);
  return {.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
          .pid = pid_,
          .peak_rss_bytes = static_cast<uint64_t>(usage.ru_maxrss) * 1024};
}

void Background::fail(const std::string& problem) const {
  throw std::runtime_error("`" + name_ + "` " + problem + "\nstdout: " + out_so_far() +
                           "\nstderr: " + err_so_far());
}

Outcome run(const Command& command) { return Background(command).wait(); }

Outcome run_ok(const Command& command) {
  Outcome outcome = run(command);
  if (outcome.status == 0) return outcome;
  std::ostringstream message;
  message << "`" << joined(command.arguments) << "` failed with " << outcome;
  throw std::runtime_error(message.str());
}

std::optional<Path> find_command(const std::string& name) {
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(std::string(search_path != nullptr ? search_path : "/usr/bin") + ":/usr/sbin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    const Path candidate = Path(folder) / name;
    if (access(candidate.c_str(), X_OK) == 0 && !is_directory(candidate)) return absolute(candidate);
  }
  return std::nullopt;
}

}  // namespace memlog::test
