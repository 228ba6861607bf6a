#include "launcher/attach/patcher.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>

#include "format/patching.h"
#include "launcher/attach/requests.h"
#include "launcher/attach/x86_64.h"

namespace memlog::launcher {
namespace {

/// Not one that a terminal or a service manager sends to a whole group, after which the command may go on.
constexpr int dismissal = SIGSTKFLT;

/// It ends only between requests, so that no allocator is left half patched.
[[noreturn]] void be_patcher(int socket, uint64_t secret, pid_t launcher) {
  prctl(PR_SET_NAME, "memlog-patcher");
  prctl(PR_SET_PDEATHSIG, dismissal);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, dismissal);
  pollfd sources[] = {{signalfd(-1, &signals, SFD_CLOEXEC), POLLIN, 0}, {socket, POLLIN, 0}};
  while (getppid() == launcher && sources[0].fd >= 0 && sources[0].revents == 0) {
    if (poll(sources, 2, -1) > 0 && sources[1].revents != 0) serve_request(socket, secret);
  }
  _exit(0);
}

}  // namespace

Patcher::Patcher() {
  uint64_t random[2];
  if (!x86_64::is_this_machine || getrandom(random, sizeof random, GRND_NONBLOCK) != sizeof random) return;
  // Anyone may learn an abstract socket's name, but only the command's own user the rest of its environment.
  const std::string name = fmt::format("{}-memlog-{}", getpid(), random[0]);
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  name.copy(address.sun_path + 1, name.size());
  Descriptor listener(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (setsockopt(listener.number(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on) != 0 ||
      bind(listener.number(), reinterpret_cast<const sockaddr*>(&address),
           static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size())) != 0)
    return;
  socket_ = std::move(listener);
  secret_ = random[1];
  setting_ = fmt::format("{}:{}", secret_, name);
}

void Patcher::offer_in(std::map<std::string, std::string>& variables) const {
  if (socket_.is_open()) variables[format::patching::launcher_variable] = setting_;
}

void Patcher::start() {
  if (!socket_.is_open()) return;
  const pid_t launcher = getpid();
  pid_ = fork();
  if (pid_ == 0) be_patcher(socket_.number(), secret_, launcher);
  // With no copy here, a tracer learns at once that the patcher has gone.
  socket_ = Descriptor();
}

Patcher::~Patcher() {
  if (pid_ <= 0) return;
  kill(pid_, dismissal);
  kill(pid_, SIGCONT);
  waitpid(pid_, nullptr, 0);
}

}  // namespace memlog::launcher
