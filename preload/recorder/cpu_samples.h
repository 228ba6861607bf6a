// MEMLOG_CPU_HZ: a timer on each thread's own CPU clock, whose signal logs the interrupted stack.
#pragma once

#include <csignal>
#include <cstdint>
#include <span>

namespace memlog {

/// Ignored by default, so it is harmless to a program that resets its handlers or execs with one pending.
inline constexpr int cpu_sample_signal = SIGURG;

/// For the calling thread. It does nothing unless CPU samples are wanted.
void start_cpu_timer();
void stop_cpu_timer();

// For a process that was already running, and will go on after the tracer has stopped.
/// From now on the timers are kept in a list.
void list_cpu_timers();
void start_cpu_timers_of(std::span<const uint32_t> tids);
/// Those of the list.
void stop_all_cpu_timers();

/// Whether the signal came from one of these timers.
bool is_cpu_sample(const siginfo_t& info);

bool on_cpu_timer(int signal, const siginfo_t& info, const ucontext_t& context);

}  // namespace memlog
