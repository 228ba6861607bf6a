// Brings the process's other threads to a stand without ptrace, and without any of them noticing.
//
// A thread that allocates or frees parks in its hook. One that computes is caught by a timer on its CPU
// clock, whose signal comes only on the way back to user code. One that sleeps is sent a signal if its call
// can be resumed exactly, and is otherwise left asleep, at the price of the registers that /proc doesn't
// show.
#pragma once

#include <csignal>
#include <optional>
#include <span>

#include "recorder/parking.h"
#include "snapshot/resume.h"
#include "snapshot/thread_status.h"

namespace memlog::snapshot {

/// The value of a timer's format::snapshot_signal.
enum class TimerPurpose : int { stop = 1, period, retry };

/// Starts a timer that sends the thread TimerPurpose::stop. Returns the kernel's id for it, or -1.
int start_interrupting(uint32_t tid, clockid_t clock, const itimerspec& schedule);

struct HaltedThread {
  enum class Hold : uint8_t { none, parked, left_asleep, gone };

  uint32_t entry = 0;  ///< In /proc.
  uint32_t tid = 0;
  os::Text<16> name{};
  Hold hold = Hold::none;
  const ParkedThread* parked = nullptr;
  Sleep sleep{};        ///< If it is left asleep.
  uint64_t cpu_ns = 0;  ///< Its CPU clock then.
  int timer = -1;
  uint16_t wakings = 0;
  uint16_t stuck_passes = 0;
};

class Stop {
 public:
  enum class Outcome : uint8_t {
    stopped,
    entangled,  ///< A thread is in the middle of a realloc, and waits for a lock that a parked one holds.
    restless,   ///< A thread runs on.
    no_proc,
  };

  /// `self` is the calling thread.
  explicit Stop(const ParkedThread& self) : self_(self) {}
  ~Stop() { release(); }
  Stop(const Stop&) = delete;
  Stop& operator=(const Stop&) = delete;

  Outcome stop_threads();
  void release();

  /// Takes note of threads that have parked since. Returns whether one that was left asleep has run.
  bool has_any_run();

  /// By tid, with the caller.
  [[nodiscard]] std::span<HaltedThread> threads() const { return {threads_.begin(), threads_.size()}; }
  [[nodiscard]] HaltedThread* find(uint32_t tid) const;

 private:
  bool add_new_threads();
  void take_in_parked();
  bool take_up_woken();
  void urge(HaltedThread& thread, bool is_first_pass);

  const ParkedThread& self_;
  os::OwnList<uint32_t> entries_;
  os::OwnList<uint32_t> known_entries_;
  os::OwnList<HaltedThread> threads_;
  bool reads_sleeps_ = false;
  bool may_signal_ = false;
};

/// If `info` is of a signal by which Stop woke this thread, the call that it was seen to sleep in. Its number
/// is -1 if the thread has moved on since.
std::optional<WaitNote> sleep_told_by(const siginfo_t& info, const ucontext_t& context);

}  // namespace memlog::snapshot
