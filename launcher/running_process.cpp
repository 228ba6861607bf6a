#include "launcher/running_process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "launcher/attach/attached_log.h"
#include "launcher/attach/attacher.h"
#include "launcher/attach/obstacles.h"
#include "launcher/failure.h"
#include "launcher/installation.h"
#include "launcher/keep/keeper.h"
#include "launcher/snapshot_request.h"
#include "launcher/watch/processes.h"
#include "launcher/watch/watcher.h"
#include "text/snapshot_plan.h"

namespace memlog::launcher {
namespace {

using namespace std::chrono_literals;
using Settings = std::map<std::string, std::string>;

/// The time for which a process is traced or watched. While one exists, signals only end it.
class Stay {
 public:
  explicit Stay(const Options& options) : duration_(options.duration) {
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_SETMASK, &set, &inherited_mask_);
    signal(SIGCHLD, SIG_DFL);  // It tells of a thread's stop.
    sigemptyset(&set);
    for (const int number : {SIGINT, SIGTERM, SIGQUIT}) sigaddset(&set, number);
    if (struct sigaction hangup{}; sigaction(SIGHUP, nullptr, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
      sigaddset(&set, SIGHUP);
    signals_ = Descriptor(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  }
  ~Stay() {
    // One may come twice: to the launcher, and to its group.
    for (signalfd_siginfo taken{}; read(signals_.number(), &taken, sizeof taken) > 0;) {
    }
    sigprocmask(SIG_SETMASK, &inherited_mask_, nullptr);
  }
  Stay(const Stay&) = delete;
  Stay& operator=(const Stay&) = delete;

  /// False if it was cut short: `end` became readable, or `goes_on` failed.
  template <class Condition>
  bool wait(int end, Condition goes_on) const {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point deadline = duration_ ? Clock::now() + *duration_ : Clock::time_point::max();
    pollfd sources[] = {{signals_.number(), POLLIN, 0}, {end, POLLIN, 0}};
    while (sources[0].revents == 0 && Clock::now() < deadline) {
      const timespec patience{
          0, std::clamp<std::chrono::nanoseconds>(deadline - Clock::now(), 0ms, 250ms).count()};
      ppoll(sources, std::size(sources), &patience, nullptr);
      if (sources[1].revents != 0 || !goes_on()) return false;
    }
    return true;
  }

  [[nodiscard]] const char* hint() const { return duration_ ? "" : "; press Ctrl-C to stop"; }

 private:
  std::optional<std::chrono::nanoseconds> duration_;
  sigset_t inherited_mask_{};
  Descriptor signals_;
};

/// A command would inherit the launcher's variables too.
Settings settings_of(const Options& options) {
  Settings settings = options.settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const size_t sign = text.find('='); text.starts_with("MEMLOG_") && sign != std::string_view::npos)
      settings.try_emplace(std::string(text.substr(0, sign)), text.substr(sign + 1));
  }
  settings.erase("MEMLOG_FILE");
  return settings;
}

/// For a process that goes on, the end of the stay stands for its exit.
void take_last_snapshot(const Options& options, const std::string& log) {
  const std::optional<text::SnapshotPlan> plan =
      text::parse_snapshot_plan(settings_of(options)["MEMLOG_SNAPSHOT"]);
  try {
    if (plan && plan->at_exit) request_snapshot(options.pid, log);
  } catch (const Failure& failure) {
    say(failure.what());
  }
}

/// Such as JSON on stderr, which remarks of ours would spoil.
bool is_read_by_a_program(const Options& options) {
  const auto has = [&](std::string_view start) {
    return std::ranges::any_of(options.report_flags,
                               [=](const std::string& flag) { return flag.starts_with(start); });
  };
  return has("--format=") && !has("--format=text") && !has("--output=");
}

void remark(const Options& options, const std::string& message) {
  if (!is_read_by_a_program(options)) say(message);
}

void tell_of_children(const Options& options) {
  std::vector<pid_t> children = pids_in_proc();
  std::erase_if(children, [&](pid_t other) {
    try {
      return state_of(other).parent != options.pid || live_log_of(other).has_value();
    } catch (const Vanished&) {
      return true;
    }
  });
  if (children.empty()) return;
  remark(options,
         fmt::format("the children that it already has are not traced: attach to {}{} for that",
                     children.front(),
                     children.size() > 1 ? fmt::format(" or the {} others", children.size() - 1) : ""));
}

std::optional<RunLogs::Found> attach_to(const Options& options, const std::string& file,
                                        const Descriptor& pidfd) {
  require_supported_system();
  RunLogs logs(file);
  const Stay stay(options);
  Attacher attacher(options.pid, settings_of(options), logs.path_for(options.pid));
  logs.adopt(attacher.log());
  Watcher watcher(logs, 0);
  Keeper keeper([&] { return attacher.log().native(); }, options.keep_bytes);
  remark(options, fmt::format("attached to {} ({}){}", options.pid, TaskStatus(options.pid).text("Name"),
                              stay.hint()));
  tell_of_children(options);
  if (stay.wait(attacher.descriptor(), [] { return true; })) take_last_snapshot(options, attacher.log());
  attacher.finish();
  // The kernel tells how a process has ended once its parent has waited for it.
  if (pollfd end{pidfd.number(), POLLIN, 0}; poll(&end, 1, 0) > 0) {
    end.events = 0;
    poll(&end, 1, 200);
  }
  watcher.finish({});
  keeper.finish();

  std::optional<RunLogs::Found> found = logs.find(options.pid);
  if (!found)
    throw Failure(Status::cannot_trace,
                  fmt::format("no report: {} was removed or replaced", attacher.log().native()));
  return found;
}

std::optional<RunLogs::Found> watch(const Options& options, const LiveLog& log, const Descriptor& pidfd) {
  // memlog-report inherits the descriptor: the path may be a container's.
  const std::string pinned =
      fmt::format("/proc/self/fd/{}", fcntl(log.file.number(), F_DUPFD, STDERR_FILENO + 1));
  const RunLogs::Found found{.first = log.path, .to_read = {pinned}};
  if (options.snapshot_now) {
    request_snapshot(options.pid, pinned);
    remark(options, fmt::format("took a snapshot of {} into {}", options.pid, log.path));
    return options.report_flags.empty() ? std::nullopt : std::optional(found);
  }
  const Stay stay(options);
  const std::string shared = fmt::format("/proc/{}/fd/{}", getpid(), log.file.number());
  Keeper keeper([&] { return shared; }, options.keep_bytes);
  remark(options, fmt::format("{} is already traced, so its settings stay; watching {}{}", options.pid,
                              log.path, stay.hint()));
  if (stay.wait(pidfd.number(), [&] { return log.is_being_written(); })) take_last_snapshot(options, pinned);
  keeper.finish();
  return found;
}

}  // namespace

std::optional<RunLogs::Found> trace_running_process(const Options& options, const std::string& file) {
  try {
    require_running_process(options.pid);
    const Descriptor pidfd = open_pidfd(options.pid);
    if (const std::optional<LiveLog> log = live_log_of(options.pid)) return watch(options, *log, pidfd);
    if (!options.snapshot_now) return attach_to(options, file, pidfd);
    require_access(options.pid);
    throw Obstacle(fmt::format(
        "it is not being traced, so none of its blocks is known. Try `memlog --pid {} --view holders`",
        options.pid));
  } catch (const Obstacle& obstacle) {
    throw Failure(Status::cannot_trace,
                  fmt::format("cannot {} {}: {}", options.snapshot_now ? "take a snapshot of" : "attach to",
                              options.pid, obstacle.what()));
  }
}

}  // namespace memlog::launcher
