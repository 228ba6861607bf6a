// Makes a system call go on after one of the tracer's signals has interrupted it, as if none had.
//
// SA_RESTART isn't enough: the kernel never repeats a sleep, a poll or a call with a timeout after a handler,
// and it cuts a write short. So the handler repeats the call where that is exact, and otherwise waits out the
// rest of it itself.
#pragma once

#include <ucontext.h>

#include <cstdint>

#include "os/call_filters.h"

namespace memlog::snapshot {

/// What a hook knows of the call that its thread is making, and the registers won't tell afterwards.
struct WaitNote {
  long number = -1;
  long first_argument = 0;
  uint64_t began_ns = 0;  ///< 0 if unknown.
};
inline constinit thread_local WaitNote wait_note [[gnu::tls_model("initial-exec")]];

/// Whether the hooks have noted when each wait began, ever since the process started.
inline constinit bool notes_times = false;

/// Spans a hook's call of a function that waits.
class NotedWait {
 public:
  NotedWait(long number, long first_argument, bool has_timeout = false) : outer_(wait_note) {
    wait_note = {number, first_argument, has_timeout && notes_times ? now_ns() : 0};
  }
  ~NotedWait() { wait_note = outer_; }
  NotedWait(const NotedWait&) = delete;
  NotedWait& operator=(const NotedWait&) = delete;

 private:
  static uint64_t now_ns();
  WaitNote outer_;
};

/// Where a handler sleeps while it waits out a call, and the calling thread's word that then leads back to
/// it.
uintptr_t waiters_pc();
uintptr_t place_of_waiter();

/// Whether a thread that sleeps in this call, which returns to `pc`, would notice nothing of a signal.
bool can_resume_exactly(const os::SystemCall& call, uintptr_t pc);

/// The program's own context: `context`, unless that is of an earlier handler that is waiting out a call.
const ucontext_t& programs_context(const ucontext_t& context);

/// The last thing that a handler does, with signals blocked. `seen` is the call in which the thread was seen
/// to sleep at this very place, if it was. Signals of `own_signals` never reach the program.
void resume_call(ucontext_t& context, const WaitNote& seen, uint64_t own_signals);

}  // namespace memlog::snapshot
