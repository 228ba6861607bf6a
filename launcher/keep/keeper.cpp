#include "launcher/keep/keeper.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "launcher/failure.h"
#include "launcher/keep/keeping.h"

namespace memlog::launcher {
namespace {

using namespace std::chrono_literals;

/// Where the keeper has its end of the socket.
constexpr int launcher_socket = STDERR_FILENO + 1;

void silence(int descriptor) {
  const Descriptor nothing(open("/dev/null", O_RDWR));
  if (nothing.number() > launcher_socket) dup2(nothing.number(), descriptor);
}

void prepare_process(int socket) {
  prctl(PR_SET_NAME, "log-keeper");
  // A truncated log, of which the tracer and the report will tell.
  signal(SIGBUS, [](int /*signal*/) { _exit(1); });
  // Ctrl-C is for the program, which may go on logging after it.
  sigset_t others;
  sigfillset(&others);
  sigdelset(&others, SIGBUS);
  sigprocmask(SIG_SETMASK, &others, nullptr);
  // Whoever waits for the launcher's pipes and locks to close must not wait for us.
  dup2(socket, launcher_socket);
  closefrom(launcher_socket + 1);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(standard, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  silence(STDIN_FILENO);
  silence(STDOUT_FILENO);
}

/// Whether the launcher has called, or is gone.
bool hears_launcher(std::chrono::milliseconds patience) {
  pollfd call{.fd = launcher_socket, .events = POLLIN, .revents = 0};
  return poll(&call, 1, static_cast<int>(patience.count())) > 0;
}

void answer_launcher() {
  send(launcher_socket, "", 1, MSG_NOSIGNAL);
  silence(STDERR_FILENO);
}

void keep(const Keeper::FindLog& find_log, uint64_t keep_bytes) {
  std::string path;
  bool is_over = false;
  for (auto period = 1ms; (path = find_log()).empty(); period = std::min(2 * period, 100ms)) {
    if (is_over) return;
    is_over = hears_launcher(period);
  }
  Keeping keeping(path, keep_bytes);
  while (!hears_launcher(keeping.tend())) {
  }
  keeping.finish();
  const bool goes_on = keeping.goes_on();
  answer_launcher();
  if (!goes_on) return;

  // Asking for writers takes the log's lock for an instant, so it is done rarely.
  constexpr auto asking_period = 200ms;
  for (auto asked = std::chrono::steady_clock::now();;) {
    poll(nullptr, 0, static_cast<int>(keeping.tend().count()));
    if (std::chrono::steady_clock::now() < asked + asking_period) continue;
    asked = std::chrono::steady_clock::now();
    if (!keeping.goes_on()) return keeping.finish();
  }
}

[[noreturn]] void be_keeper(const Keeper::FindLog& find_log, uint64_t keep_bytes, int socket) {
  prepare_process(socket);
  try {
    keep(find_log, keep_bytes);
  } catch (const std::exception& error) {
    say(fmt::format("--keep has no effect: {}", error.what()));
  }
  answer_launcher();
  _exit(0);
}

}  // namespace

void Keeper::check(const RunLogs& logs) {
  if (!logs.is_per_process()) return;
  throw Failure(Status::wrong_usage,
                "--keep needs one log for the whole run, and %p in its name gives each process its own");
}

Keeper::Keeper(const FindLog& find_log, uint64_t keep_bytes) {
  if (keep_bytes == 0) return;
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
    const Descriptor ours(ends[0]);
    const Descriptor theirs(ends[1]);
    // Not in the place of a standard stream that was closed.
    socket_ = Descriptor(fcntl(ours.number(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    pid_ = fork();
    if (pid_ == 0) {
      close(ours.number());
      be_keeper(find_log, keep_bytes, theirs.number());
    }
  }
  if (pid_ < 0) say(fmt::format("--keep has no effect: can't start a process: {}", std::strerror(errno)));
}

void Keeper::finish() {
  if (pid_ <= 0) return;
  shutdown(socket_.number(), SHUT_WR);
  kill(pid_, SIGCONT);
  sigset_t impatient;
  sigemptyset(&impatient);
  for (const int number : {SIGINT, SIGTERM}) sigaddset(&impatient, number);
  const Descriptor signals(signalfd(-1, &impatient, SFD_CLOEXEC));
  pollfd events[] = {{socket_.number(), POLLIN, 0}, {signals.number(), POLLIN, 0}};
  TEMP_FAILURE_RETRY(poll(events, std::size(events), -1));
  if (char answer = 0; events[0].revents != 0 && recv(socket_.number(), &answer, 1, 0) != 1)
    say("the process that folds the log was killed, so the log has grown past --keep. Nothing is lost");
}

}  // namespace memlog::launcher
