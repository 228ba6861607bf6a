#include "os/shared_signals.h"

#include "os/system_call.h"

namespace memlog::os {
namespace {

struct SharedSignal {
  int signal;
  SignalListener listener;
  Unhandled unhandled;
  struct sigaction program_action;
};

// SIGBUS, the CPU sampler's signal and MEMLOG_SIGNAL.
SharedSignal shared_signals[3];
SetAction set_kernel_action;

SharedSignal* find(int signal) {
  for (SharedSignal& shared : shared_signals) {
    if (shared.signal == signal) return &shared;
  }
  return nullptr;
}

bool has_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

void install(const SharedSignal& shared);

void take_default_action(const SharedSignal& shared, siginfo_t* info) {
  const bool is_fault = info->si_code > 0;
  if (shared.unhandled == Unhandled::ignored || (shared.program_action.sa_handler == SIG_IGN && !is_fault))
    return;
  const struct sigaction fatal {};
  set_kernel_action(shared.signal, &fatal, nullptr);
  call(SYS_rt_tgsigqueueinfo, process_id(), thread_id(), shared.signal, info);
}

void on_signal(int signal, siginfo_t* info, void* context) {
  SharedSignal& shared = *find(signal);
  if (shared.listener(signal, *info, *static_cast<const ucontext_t*>(context))) return;
  if (!has_handler(shared.program_action)) return take_default_action(shared, info);
  // The kernel passes all three arguments to either kind of handler.
  const auto handler = shared.program_action.sa_sigaction;
  if ((static_cast<unsigned>(shared.program_action.sa_flags) & SA_RESETHAND) != 0) {
    shared.program_action.sa_handler = SIG_DFL;
    install(shared);
  }
  handler(signal, info, context);
}

/// The program's handler runs inside ours, so ours takes its mask and its flags.
void install(const SharedSignal& shared) {
  struct sigaction action = shared.program_action;
  if (!has_handler(action)) action.sa_flags = SA_RESTART;
  action.sa_flags = static_cast<int>((static_cast<unsigned>(action.sa_flags) | SA_SIGINFO) & ~SA_RESETHAND);
  action.sa_sigaction = on_signal;
  set_kernel_action(shared.signal, &action, nullptr);
}

}  // namespace

void share_signal(int signal, SignalListener listener, Unhandled unhandled, SetAction set_action) {
  set_kernel_action = set_action;
  SharedSignal* shared = find(0);
  if (shared == nullptr || find(signal) != nullptr) return;
  *shared = {signal, listener, unhandled, {}};
  set_action(signal, nullptr, &shared->program_action);
  install(*shared);
}

bool is_shared_signal(int signal) { return signal > 0 && find(signal) != nullptr; }

int set_program_action(int signal, const struct sigaction* action, struct sigaction* previous,
                       bool remember) {
  SharedSignal& shared = *find(signal);
  const SignalsBlocked blocked;
  // Calls such as sysv_signal go round the hook, and leave the program's action with the kernel.
  struct sigaction current {};
  set_kernel_action(signal, nullptr, &current);
  if (current.sa_sigaction == on_signal) current = shared.program_action;
  if (action != nullptr && !remember) set_kernel_action(signal, action, nullptr);
  if (action != nullptr && remember) {
    if (action->sa_sigaction != on_signal) shared.program_action = *action;
    install(shared);
  }
  if (previous != nullptr) *previous = current;
  return 0;
}

void show_ignored_signals(bool shown) {
  for (const SharedSignal& shared : shared_signals) {
    if (shared.signal == 0 || shared.program_action.sa_handler != SIG_IGN) continue;
    if (shown) set_kernel_action(shared.signal, &shared.program_action, nullptr);
    if (!shown) install(shared);
  }
}

}  // namespace memlog::os
