// Stopping another process's threads with ptrace, so that they can't tell. The caller must have SIGCHLD
// blocked.
#pragma once

#include <chrono>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "launcher/attach/target.h"
#include "launcher/attach/x86_64.h"

namespace memlog::launcher {

using SteadyClock = std::chrono::steady_clock;

/// A thread that is seized for as long as this lives. Signals for it are passed on, and a stop by job control
/// goes on afterwards. What needs it stopped throws Vanished if it has been killed.
class Thread {
 public:
  enum class State : uint8_t { running, stopped, in_system_call, gone };

  /// It is `gone` if it has ended. Throws Obstacle if it may not be traced.
  explicit Thread(pid_t tid);
  ~Thread();
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;

  [[nodiscard]] pid_t tid() const { return tid_; }
  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] bool was_stopped_by_signal() const { return was_stopped_by_signal_; }

  void interrupt();
  enum class Until : bool { interrupted, system_call };
  void resume(Until until = Until::interrupted);
  /// Learns what has become of a running thread, without waiting.
  void poll();
  /// Returns `running` at the deadline.
  State wait(SteadyClock::time_point deadline);

  [[nodiscard]] x86_64::Registers registers() const;
  void set_registers(const x86_64::Registers& registers) const;
  [[nodiscard]] std::string vector_state() const;
  void set_vector_state(std::string state) const;
  [[nodiscard]] uint64_t blocked_signals() const;
  void set_blocked_signals(uint64_t signals) const;
  /// Nothing if we may not read them.
  [[nodiscard]] std::optional<std::vector<std::string>> seccomp_filters() const;

 private:
  void ask_to_stop();
  void keep_waiting_call() const;

  pid_t tid_;
  State state_ = State::running;
  Until until_ = Until::interrupted;
  bool is_to_stop_ = false;
  bool was_stopped_by_signal_ = false;
};

/// Those of one process that are seized.
class Threads {
 public:
  explicit Threads(pid_t pid) : pid_(pid) {}
  ~Threads() { release(); }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  std::list<Thread>& all() { return threads_; }

  /// Null if it has ended, or is slow to stop.
  Thread* stop(pid_t tid);
  /// While one is slow to stop, as in a wait for a disk, the others are not kept waiting. Throws Obstacle.
  void stop_all();
  /// Lets those that are stopped run, and stops all again.
  void run_for(std::chrono::microseconds time);
  void release();

 private:
  bool await_stops(SteadyClock::time_point deadline);
  bool try_to_stop_all(SteadyClock::time_point deadline);

  pid_t pid_;
  std::list<Thread> threads_;
};

/// Where the thread's signal handlers will return to, by the address at which that is saved. It looks only
/// near the top of the stack, and may find what earlier handlers have left there.
std::map<uintptr_t, uintptr_t> interrupted_positions(const Memory& memory,
                                                     const x86_64::Registers& registers);

}  // namespace memlog::launcher
