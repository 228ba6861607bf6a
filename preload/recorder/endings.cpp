#include "recorder/endings.h"

#include <sys/resource.h>

#include <bit>

#include "os/namespaces.h"
#include "os/system_call.h"
#include "recorder/threads.h"

namespace memlog {
namespace {

using format::Board;
using format::Presence;

/// Bounds what a start costs. Those that have ended don't count, since each is found only once.
constexpr unsigned most_living_asked = 4;

std::atomic_ref<uint64_t> place_of(uint32_t serial) {
  return log::shared(log::file.board().presences[serial % Board::places]);
}

bool is_in_our_namespace(Presence presence) {
  return presence.pid != 0 && presence.pid_namespace == (process.pid_namespace & Presence::namespace_mask);
}

uint64_t peak_bytes_of(int who) {
  rusage usage{};
  os::call(SYS_getrusage, who, &usage);
  return static_cast<uint64_t>(usage.ru_maxrss) * 1024;
}

bool is_fatal(int signal) {
  if (signal != SIGTERM && signal != SIGHUP && signal != SIGINT && signal != SIGQUIT)
    return signal == SIGKILL;
  uintptr_t action[4] = {};  // The kernel's, which starts with the handler.
  os::call(SYS_rt_sigaction, signal, nullptr, action, sizeof(uint64_t));
  uint64_t blocked = 0;
  os::call(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &blocked, sizeof blocked);
  return action[0] == 0 && (blocked & os::mask_of(signal)) == 0;
}

}  // namespace

// The board's words order nothing: each is only a hint whom to ask the kernel about.
void call_roll(Stream& stream) {
  if (process.pid_namespace == 0) return;
  constexpr uint32_t pid_mask = (1U << 22) - 1;  // Linux has no higher pid.
  const Presence own{process.serial & format::noted_serial_mask, process.pid & pid_mask,
                     process.pid_namespace & Presence::namespace_mask};
  place_of(process.serial).store(std::bit_cast<uint64_t>(own), std::memory_order_relaxed);

  unsigned living = 0;
  for (uint32_t age = 1; age < std::min(process.serial, Board::places) && living < most_living_asked; ++age) {
    const uint32_t serial = process.serial - age;
    uint64_t word = place_of(serial).load(std::memory_order_relaxed);
    const auto other = std::bit_cast<Presence>(word);
    if (other.serial != (serial & format::noted_serial_mask) || !is_in_our_namespace(other)) continue;
    const bool is_own_past = other.pid == process.pid;
    if (!is_own_past && (other.pid == process.parent_pid || !os::has_ended(other.pid))) {
      ++living;
    } else if (place_of(serial).compare_exchange_strong(word, 0, std::memory_order_relaxed) && !is_own_past) {
      stream.write_in_order(format::Gone{serial});
    }
  }
}

uint64_t accounted_peak_bytes() {
  return std::max(peak_bytes_of(RUSAGE_SELF), peak_bytes_of(RUSAGE_CHILDREN));
}

void record_child_end(uint32_t pid, int wait_status) {
  const HeldStream stream;
  if (!stream) return;
  stream->mark_exact_time();
  stream->write(format::ChildEnded{pid, static_cast<uint16_t>(wait_status), peak_bytes_of(RUSAGE_CHILDREN)});
  for (uint32_t place = 0; place < Board::places; ++place) {
    uint64_t word = place_of(place).load(std::memory_order_relaxed);
    const auto child = std::bit_cast<Presence>(word);
    if (child.pid == pid && is_in_our_namespace(child))
      place_of(place).compare_exchange_strong(word, 0, std::memory_order_relaxed);
  }
}

void record_shell(const void* key, std::string_view command) {
  if (const HeldStream stream; stream)
    stream->write_in_order(format::Shell{reinterpret_cast<uintptr_t>(key), command});
}

void record_shell_end(const void* key, int wait_status) {
  const HeldStream stream;
  if (!stream || wait_status == -1) return;
  stream->mark_exact_time();
  stream->write(format::ShellEnded{reinterpret_cast<uintptr_t>(key), static_cast<uint16_t>(wait_status),
                                   peak_bytes_of(RUSAGE_CHILDREN)});
}

void record_parent_death_signal(int signal) {
  if (!is_tracing() || is_vfork_child()) return;
  if (const HeldStream stream; stream)
    stream->write_in_order(format::DiesWithParent{is_fatal(signal) ? static_cast<uint64_t>(signal) : 0});
}

}  // namespace memlog
