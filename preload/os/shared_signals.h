// Signals that the tracer handles without taking them from the program, which goes on seeing, setting and
// getting its own actions.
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

bool is_shared_signal(int signal);

/// sigaction, for a shared signal. A vfork child has its own actions but shares its parent's memory, so it
/// passes false to `remember`.
int set_program_action(int signal, const struct sigaction* action, struct sigaction* previous, bool remember);

/// Ignored signals stay ignored across exec and handled ones don't, so the kernel must know which is which.
void show_ignored_signals(bool shown);

}  // namespace memlog::os
