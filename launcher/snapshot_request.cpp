#include "launcher/snapshot_request.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>
#include <random>
#include <thread>
#include <utility>

#include "format/board.h"
#include "launcher/failure.h"
#include "read/input_file.h"

namespace memlog::launcher {
namespace {

using namespace std::chrono_literals;

/// A process that makes no progress with its log for this long isn't going to answer.
constexpr auto patience = 20s;

struct Signals {
  char state = 'X';
  bool is_caught = false;
  bool has_first_thread = true;
};

Signals signals_of(pid_t pid) {
  Signals found;
  uint64_t thread_count = 0;
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  for (std::string line; std::getline(status, line);) {
    const char* value = line.c_str() + line.find('\t') + 1;
    if (line.starts_with("State:")) found.state = *value;
    if (line.starts_with("Threads:")) thread_count = std::strtoull(value, nullptr, 10);
    if (line.starts_with("SigCgt:"))
      found.is_caught = (std::strtoull(value, nullptr, 16) >> (format::snapshot_signal - 1) & 1) != 0;
  }
  // Its first thread may have left the others to go on.
  found.has_first_thread = found.state != 'Z';
  if (found.state == 'Z') found.state = thread_count > 1 ? 'S' : 'X';
  return found;
}

/// A signal for the whole process may wake one thread and be taken by another, and nothing then resumes the
/// first one's system call.
bool send(pid_t pid, bool to_first_thread, uint32_t ticket) {
  siginfo_t info{};
  info.si_signo = format::snapshot_signal;
  info.si_code = SI_QUEUE;
  info.si_value.sival_int = static_cast<int>(ticket);
  return (to_first_thread ? syscall(SYS_rt_tgsigqueueinfo, pid, pid, info.si_signo, &info)
                          : syscall(SYS_rt_sigqueueinfo, pid, info.si_signo, &info)) == 0;
}

template <class Value>
Value read_at(const Descriptor& log, size_t offset) {
  Value value{};
  return pread(log.number(), &value, sizeof value, static_cast<off_t>(offset)) == sizeof value ? value
                                                                                               : Value{};
}

}  // namespace

void request_snapshot(pid_t pid, const std::filesystem::path& log) {
  const auto failure = [pid](std::string_view cause) {
    return Failure(Status::cannot_trace, fmt::format("no snapshot of process {}: {}", pid, cause));
  };
  const Descriptor file(open(log.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open())
    throw failure(fmt::format("can't read its log {}: {}", log.native(), std::strerror(errno)));
  const auto has_stopped_recording = [&] {
    return read_at<uint32_t>(file, offsetof(format::FileHeader, losses)) != 0;
  };
  const Signals before = signals_of(pid);
  if (before.state == 'X') throw failure("it has ended");
  if (before.state == 'T' || before.state == 't') throw failure("it is stopped; let it continue first");
  if (!before.is_caught) {
    throw failure(has_stopped_recording() ? "its log has stopped recording"
                                          : "its tracer is too old for snapshots, or can't see its heap");
  }

  std::random_device random;
  const uint32_t ticket = std::uniform_int_distribution<uint32_t>(1, format::most_snapshot_ticket)(random);
  const size_t place = ticket % std::size(format::Board{}.snapshot_answers);
  if (!send(pid, before.has_first_thread, ticket)) throw failure(std::strerror(errno));

  uint64_t log_bytes = 0;
  auto deadline = std::chrono::steady_clock::now() + patience;
  const auto last_deadline = deadline + 10min;
  for (bool has_ended = false;; std::this_thread::sleep_for(2ms)) {
    const auto answer = read_at<uint32_t>(
        file, format::board_offset + offsetof(format::Board, snapshot_answers) + place * sizeof(uint32_t));
    if (answer == format::snapshot_answer(ticket, true)) return;
    if (answer == format::snapshot_answer(ticket, false))
      throw failure("it needs /proc, a free descriptor and some memory, and a sandbox that allows them");
    if (has_ended) throw failure("it has ended");
    const Signals now = signals_of(pid);
    has_ended = now.state == 'X';
    if (!has_ended && !now.is_caught && has_stopped_recording())
      throw failure("its log has stopped recording");

    const auto time = std::chrono::steady_clock::now();
    const auto claimed_bytes = read_at<uint64_t>(file, offsetof(format::FileHeader, claimed_bytes));
    if (std::exchange(log_bytes, claimed_bytes) != claimed_bytes)
      deadline = std::min(time + patience, last_deadline);
    if (time > deadline) throw failure("it doesn't answer; it may be frozen, or have an older tracer");
  }
}

}  // namespace memlog::launcher
