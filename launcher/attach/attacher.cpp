#include "launcher/attach/attacher.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "launcher/attach/attached_log.h"
#include "launcher/attach/requests.h"
#include "launcher/installation.h"

namespace memlog::launcher {
namespace {

/// The attacher's one message.
struct Outcome {
  bool is_attached = false;
  Session session;
  char text[8192] = {};  ///< The log's path, or what went wrong.
};

void tell(int socket, bool is_attached, const Session& session, const std::string& text) {
  Outcome outcome{is_attached, session};
  text.copy(outcome.text, sizeof outcome.text - 1);
  send(socket, &outcome, sizeof outcome, MSG_NOSIGNAL);
}

/// A process that a shell has only just forked runs its program next.
Descriptor attach_to_latest_program(const AttachRequest& request, const Descriptor& pidfd, Session& session) {
  for (int tries = 1;; ++tries) {
    try {
      return attach(request, session);
    } catch (const Vanished&) {
      pollfd ended{pidfd.number(), POLLIN, 0};
      constexpr int most_tries = 10;
      if (poll(&ended, 1, 10 * tries) > 0) throw;
      if (tries == most_tries) throw Obstacle("it keeps running other programs");
      detach_all(request.pid, std::exchange(session, {}));
      if (ftruncate(request.log, 0) != 0) throw;
    }
  }
}

/// Until the launcher asks or dies, or the process ends or runs another program.
void serve(pid_t pid, const Descriptor& pidfd, const Session& session, const Descriptor& requests,
           int launcher) {
  pollfd sources[] = {{launcher, POLLIN, 0}, {pidfd.number(), POLLIN, 0}, {requests.number(), POLLIN, 0}};
  constexpr int patience_ms = 200;
  while (sources[0].revents == 0 && sources[1].revents == 0 && session.is_in(pid)) {
    if (poll(sources, std::size(sources), patience_ms) > 0 && sources[2].revents != 0 &&
        !serve_request(requests.number(), 0))
      sources[2].fd = -1;
  }
}

[[noreturn]] void be_attacher(AttachRequest request, const std::filesystem::path& log_path, int launcher) {
  prctl(PR_SET_NAME, "memlog-attacher");
  setsid();
  Session session;
  std::string failure;
  try {
    const Descriptor pidfd = open_pidfd(request.pid);
    AttachedLog log(log_path);
    const Descriptor given = log.open_again();
    request.log = given.number();
    Descriptor requests = attach_to_latest_program(request, pidfd, session);
    tell(launcher, true, session, log.place(request.pid));
    serve(request.pid, pidfd, session, requests, launcher);
    requests = Descriptor();  // A thread that is waiting for an answer would never leave the tracer.
    detach_all(request.pid, session);
    _exit(0);
  } catch (const Failure& error) {
    failure = error.what();
  } catch (const std::exception& error) {
    failure = fmt::format("cannot attach to {}: {}", request.pid, error.what());
  }
  detach_all(request.pid, session);
  tell(launcher, false, session, failure);
  _exit(0);
}

}  // namespace

Attacher::Attacher(pid_t pid, const std::map<std::string, std::string>& settings,
                   const std::filesystem::path& log)
    : target_(pid) {
  const AttachRequest request{pid, find_tracer(), settings, -1};
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0 || (pid_ = fork()) < 0)
    throw Failure(Status::cannot_trace, fmt::format("cannot attach to {}: {}", pid, std::strerror(errno)));
  if (pid_ == 0) {
    close(ends[0]);
    be_attacher(request, log, ends[1]);
  }
  // Not in the place of a standard stream that was closed.
  socket_ = Descriptor(fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  close(ends[0]);
  close(ends[1]);

  Outcome outcome;
  const bool is_told = TEMP_FAILURE_RETRY(read(socket_.number(), &outcome, sizeof outcome)) == sizeof outcome;
  if (!is_told || !outcome.is_attached) {
    finish();
    throw Failure(
        Status::cannot_trace,
        is_told ? outcome.text : fmt::format("cannot attach to {}: the launcher's helper was killed", pid));
  }
  session_ = outcome.session;
  log_ = outcome.text;
}

void Attacher::finish() {
  if (pid_ <= 0) return;
  shutdown(socket_.number(), SHUT_WR);
  int status = 0;
  waitpid(std::exchange(pid_, -1), &status, 0);
  if (status != 0) detach_all(target_, session_);
}

}  // namespace memlog::launcher
