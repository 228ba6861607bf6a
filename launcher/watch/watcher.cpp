#include "launcher/watch/watcher.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "launcher/watch/run_watch.h"

namespace memlog::launcher {
namespace {

/// Somebody may have stopped the watcher, or the log's server may not answer.
constexpr int patience_ms = 10'000;

void prepare_process() {
  prctl(PR_SET_NAME, "run-watcher");
  // A truncated log, of which the tracer and the report will tell.
  signal(SIGBUS, [](int /*signal*/) { _exit(1); });
  sigset_t bus_error;
  sigemptyset(&bus_error);
  sigaddset(&bus_error, SIGBUS);
  sigprocmask(SIG_UNBLOCK, &bus_error, nullptr);
  // Each process takes a descriptor.
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
  }
}

[[noreturn]] void be_watcher(const RunLogs& logs, pid_t command, int socket) {
  prepare_process();
  try {
    RunWatch watch(logs, command);
    watch.run_until_readable(socket);
    Ended ended{};
    const bool is_told =
        read(socket, &ended, sizeof ended) == sizeof ended;  // Unless the launcher was killed.
    watch.finish(is_told ? std::optional(ended) : std::nullopt);
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

Watcher::Watcher(const RunLogs& logs, pid_t command) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return;
  pid_ = fork();
  if (pid_ == 0) {
    close(ends[0]);
    be_watcher(logs, command, ends[1]);
  }
  // Not in the place of a standard stream that was closed.
  socket_ = Descriptor(fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  close(ends[0]);
  close(ends[1]);
}

Watcher::~Watcher() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Watcher::finish(const Ended& command) {
  if (pid_ <= 0 || send(socket_.number(), &command, sizeof command, MSG_NOSIGNAL) < 0) return;
  kill(pid_, SIGCONT);
  pollfd closed{.fd = socket_.number(), .events = POLLIN, .revents = 0};
  TEMP_FAILURE_RETRY(poll(&closed, 1, patience_ms));
}

}  // namespace memlog::launcher
