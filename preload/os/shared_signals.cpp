#include "os/shared_signals.h"

#include "arch/interrupted.h"
#include "os/system_call.h"

namespace memlog::os {
namespace {

struct SharedSignal {
  SignalListener listener;  ///< Null if the tracer only stands in front of the program's handler.
  Unhandled unhandled;
  struct sigaction program_action;
};

SharedSignal shared_signals[NSIG];
SetAction set_kernel_action;

bool has_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

int install(int signal);

void raise_default_action(int signal, siginfo_t* info) {
  const struct sigaction fatal {};
  set_kernel_action(signal, &fatal, nullptr);
  call(SYS_rt_tgsigqueueinfo, process_id(), thread_id(), signal, info);
}

/// The program has SIGBUS blocked. A fault then kills it, and a signal that was sent stays pending.
void act_as_if_blocked(siginfo_t* info, HandlerMask& mask) {
  if (info->si_code > 0) return raise_default_action(SIGBUS, info);
  const uint64_t bus = mask_of(SIGBUS);
  call(SYS_rt_sigprocmask, SIG_BLOCK, &bus, nullptr, sizeof bus);
  mask.restore_block();
  if (info->si_code == SI_TKILL) {
    call(SYS_rt_tgsigqueueinfo, process_id(), thread_id(), SIGBUS, info);
  } else {
    // It goes to the process. Only by its own id may a thread send a signal in another's name.
    call(SYS_rt_sigqueueinfo, thread_id(), SIGBUS, info);
  }
}

/// The kernel passes all three arguments to either kind of handler.
void run_handler(void (*handler)(int, siginfo_t*, void*), int signal, siginfo_t* info, ucontext_t& context) {
  handler(signal, info, &context);
  // A snapshot that comes as this returns is not to take the failure for its own, and resume the call.
  arch::settle_interruption(context);
}

void on_signal(int signal, siginfo_t* info, void* raw_context) {
  SharedSignal& shared = shared_signals[signal];
  auto& context = *static_cast<ucontext_t*>(raw_context);
  HandlerMask mask(context, signal == SIGBUS || has_bus(shared.program_action.sa_mask));
  if (shared.listener == nullptr)
    return run_handler(shared.program_action.sa_sigaction, signal, info, context);
  if (shared.listener(signal, *info, context)) return;
  if (signal == SIGBUS && mask.was_pretended()) return act_as_if_blocked(info, mask);
  if (!has_handler(shared.program_action)) {
    const bool is_ignored = shared.program_action.sa_handler == SIG_IGN && info->si_code <= 0;
    if (shared.unhandled == Unhandled::fatal && !is_ignored) raise_default_action(signal, info);
    return;
  }
  const auto handler = shared.program_action.sa_sigaction;
  if ((static_cast<unsigned>(shared.program_action.sa_flags) & SA_RESETHAND) != 0) {
    shared.program_action.sa_handler = SIG_DFL;
    install(signal);
  }
  run_handler(handler, signal, info, context);
}

/// The program's handler runs inside ours, so ours takes its mask and its flags.
int install(int signal) {
  const SharedSignal& shared = shared_signals[signal];
  struct sigaction action = shared.program_action;
  auto flags = static_cast<unsigned>(has_handler(action) ? action.sa_flags : SA_RESTART);
  if (shared.listener != nullptr) flags &= ~SA_RESETHAND;
  action.sa_flags = static_cast<int>(flags | SA_SIGINFO);
  action.sa_sigaction = on_signal;
  return set_kernel_action(signal, &action, nullptr);
}

/// The kernel's answer, with what `install` has changed put back.
int get_program_action(int signal, struct sigaction& action) {
  if (set_kernel_action(signal, nullptr, &action) != 0) return -1;
  if (action.sa_sigaction != on_signal) return 0;
  const struct sigaction& own = shared_signals[signal].program_action;
  const unsigned changed = SA_SIGINFO | SA_RESETHAND | (has_handler(own) ? 0U : ~0U);
  action.sa_flags = static_cast<int>((static_cast<unsigned>(action.sa_flags) & ~changed) |
                                     (static_cast<unsigned>(own.sa_flags) & changed));
  action.sa_sigaction = own.sa_sigaction;
  return 0;
}

}  // namespace

void share_signal(int signal, SignalListener listener, Unhandled unhandled, SetAction set_action) {
  set_kernel_action = set_action;
  SharedSignal& shared = shared_signals[signal];
  if (shared.listener != nullptr) return;
  get_program_action(signal, shared.program_action);
  shared.listener = listener;
  shared.unhandled = unhandled;
  install(signal);
}

void unshare_signals() {
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action {};
    if (is_shared_signal(signal) && set_kernel_action(signal, nullptr, &action) == 0 &&
        action.sa_sigaction == on_signal)
      set_kernel_action(signal, &shared_signals[signal].program_action, nullptr);
  }
}

bool is_shared_signal(int signal) {
  return signal > 0 && signal < NSIG &&
         (shared_signals[signal].listener != nullptr || has_handler(shared_signals[signal].program_action));
}

bool has_program_handler(int signal) { return has_handler(shared_signals[signal].program_action); }

bool must_front(const struct sigaction* action) {
  return on_bus_unchecked != nullptr && action != nullptr && has_handler(*action) &&
         (has_bus(action->sa_mask) || fronts_all_handlers);
}

int set_program_action(int signal, const struct sigaction* action, struct sigaction* previous,
                       bool remember) {
  const SignalsBlocked blocked;
  struct sigaction current {};
  if (get_program_action(signal, current) != 0) return -1;
  SharedSignal& shared = shared_signals[signal];
  int result = 0;
  if (action != nullptr && remember && (shared.listener != nullptr || must_front(action))) {
    if (action->sa_sigaction != on_signal) shared.program_action = *action;
    result = install(signal);
  } else if (action != nullptr) {
    // The old handler stays in the table, for a thread that is already on its way to it.
    result = set_kernel_action(signal, action, nullptr);
  }
  if (previous != nullptr && result == 0) *previous = current;
  return result;
}

sighandler_t adopt_program_action(int signal, sighandler_t previous, bool remember) {
  SharedSignal& shared = shared_signals[signal];
  if (reinterpret_cast<void*>(previous) == reinterpret_cast<void*>(on_signal))
    previous = shared.program_action.sa_handler;
  if ((shared.listener == nullptr && !fronts_all_handlers) || set_kernel_action == nullptr || !remember)
    return previous;
  const SignalsBlocked blocked;
  struct sigaction current {};
  if (get_program_action(signal, current) != 0) return previous;
  if (shared.listener == nullptr && !must_front(&current)) return previous;
  shared.program_action = current;
  install(signal);
  return previous;
}

void show_ignored_signals(bool shown) {
  for (int signal = 1; signal < NSIG; ++signal) {
    const SharedSignal& shared = shared_signals[signal];
    if (shared.listener == nullptr || shared.program_action.sa_handler != SIG_IGN) continue;
    if (shown) set_kernel_action(signal, &shared.program_action, nullptr);
    if (!shown) install(signal);
  }
}

}  // namespace memlog::os
