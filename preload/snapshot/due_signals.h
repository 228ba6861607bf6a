// The program's own signals, while a handler of the tracer's holds its thread or waits out its call.
//
// Their handlers usually run inside ours. But ours is on the signal stack, if the thread has one, and a
// handler that didn't ask for that may not fit there. Such a thread's signals are *deferred*: they stay
// blocked, and one that is due is delivered as our handler returns.
#pragma once

#include <ucontext.h>

#include <cstdint>

namespace memlog::snapshot {

class DueSignals {
 public:
  /// In a handler, with signals blocked. Those of `own_signals` never reach the program.
  DueSignals(const ucontext_t& context, uint64_t own_signals);
  ~DueSignals();
  DueSignals(const DueSignals&) = delete;
  DueSignals& operator=(const DueSignals&) = delete;

  /// Sees to the handler of a signal that has come and isn't in `blocked`, and returns whether there was one.
  /// It would have interrupted the thread's call.
  bool deliver(uint64_t blocked = 0);
  /// The same for a call that only a handler without SA_RESTART interrupts.
  bool deliver_interrupting();

  [[nodiscard]] bool are_deferred() const { return deferred_ != 0; }
  /// The mask to wait under. If signals are deferred, one of the tracer's now interrupts every few
  /// milliseconds.
  uint64_t prepare_to_wait();

 private:
  uint64_t programs_mask_;
  uint64_t own_signals_;
  uint64_t deferred_ = 0;
  int timer_ = -1;
};

}  // namespace memlog::snapshot
