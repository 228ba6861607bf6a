// Signals that the tracer handles without taking them from the program, which goes on seeing, setting and
// getting its own actions. The tracer also stands in front of any handler that blocks SIGBUS: see bus_mask.h.
#pragma once

#include <csignal>

namespace memlog::os {

/// Returns whether the signal was for the tracer alone. Otherwise it goes on to the program's action.
using SignalListener = bool (*)(int signal, const siginfo_t& info, const ucontext_t& context);

/// What becomes of a signal passed on to a program that has no handler for it.
enum class Unhandled : bool { ignored, fatal };

using SetAction = int (*)(int, const struct sigaction*, struct sigaction*);

/// `set_action` is the C library's sigaction.
void share_signal(int signal, SignalListener listener, Unhandled unhandled, SetAction set_action);

/// Gives the program its own actions back.
void unshare_signals();

/// Whether the tracer's handler is, or has been, in the place of the program's.
bool is_shared_signal(int signal);

/// Of a shared signal.
bool has_program_handler(int signal);

/// While snapshots are wanted, the tracer stands in front of every handler that the program sets.
inline constinit bool fronts_all_handlers = false;

/// Whether the tracer's handler has to take the place of this one.
bool must_front(const struct sigaction* action);

/// sigaction, if either of those holds. A vfork child has its own actions but shares its parent's memory, so
/// it passes false to `remember`.
int set_program_action(int signal, const struct sigaction* action, struct sigaction* previous, bool remember);

/// After a function such as `signal` has changed a shared signal's action by itself, and returned `previous`.
/// Returns what the program is to see instead.
sighandler_t adopt_program_action(int signal, sighandler_t previous, bool remember);

/// Ignored signals stay ignored across exec and handled ones don't, so the kernel must know which is which.
void show_ignored_signals(bool shown);

}  // namespace memlog::os
