// Runs commands so that signals and the terminal treat them as if the launcher weren't there.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace memlog::launcher {

struct Invocation {
  std::filesystem::path path;
  std::vector<std::string> arguments;
  std::map<std::string, std::string> variables{};  ///< Set on top of the launcher's environment.
  bool needs_shell = false;                        ///< Give it to /bin/sh if the kernel won't run it.
  bool output_to_stderr = false;
};

struct Ended {
  pid_t pid;
  int wait_status;
  uint64_t peak_rss_bytes;  ///< The kernel's account, which takes in the children that it waited for.
};

/// While one exists, no signal that can be blocked ends the launcher: each goes to the running command.
///
/// The command shares the launcher's process group, and so its terminal. A signal sent to the group, as
/// Ctrl-C's is, reaches it directly and must not be passed on a second time. The kernel doesn't say how a
/// signal was addressed, so an idle process of the group, the witness, tells whether it got the signal too.
class Supervisor {
 public:
  /// The witness blanks its copy of `argv`, so that a signal sent by name doesn't look like one to the group.
  explicit Supervisor(std::span<char*> argv);
  ~Supervisor();
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  /// Throws Failure if the command can't be started.
  [[nodiscard]] pid_t start(const Invocation& invocation) const;
  Ended wait_for(pid_t command);
  Ended run(const Invocation& invocation) { return wait_for(start(invocation)); }

 private:
  void pass_on(const siginfo_t& signal, pid_t command);
  bool witness_got(int signal_number);
  void dismiss_witness();

  sigset_t inherited_mask_{};
  sighandler_t inherited_child_action_;
  pid_t witness_ = -1;
  int witness_socket_ = -1;
};

/// Exits with the same status, or dies of the same signal.
[[noreturn]] void end_like(int wait_status);

}  // namespace memlog::launcher
