#include "snapshot/due_signals.h"

#include "os/shared_signals.h"
#include "os/system_call.h"
#include "recorder/cpu_samples.h"
#include "recorder/process.h"
#include "snapshot/stopping.h"

namespace memlog::snapshot {
namespace {

constexpr int cancel_signal = 32;
constexpr uint64_t faults = os::mask_of(SIGBUS) | os::mask_of(SIGSEGV) | os::mask_of(SIGSYS);

/// Those of `signals` for which the program has a handler without any of the flags.
uint64_t handled_without(uint64_t flags, uint64_t signals) {
  uint64_t handled = 0;
  for (int signal = 1; signal <= 64; ++signal) {
    if ((signals & os::mask_of(signal)) == 0) continue;
    uint64_t action[4] = {};  // The kernel's form: the handler, and then the flags.
    os::call(SYS_rt_sigaction, signal, nullptr, action, sizeof signals);
    const bool has_handler = action[0] > reinterpret_cast<uintptr_t>(SIG_IGN) &&
                             (!os::is_shared_signal(signal) || os::has_program_handler(signal));
    if (has_handler && (action[1] & flags) == 0) handled |= os::mask_of(signal);
  }
  return handled;
}

uint64_t pending_signals() {
  uint64_t pending = 0;
  os::call(SYS_rt_sigpending, &pending, sizeof pending);
  return pending;
}

bool is_on_signal_stack(const ucontext_t& context) {
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) -
             reinterpret_cast<uintptr_t>(context.uc_stack.ss_sp) <
         context.uc_stack.ss_size;
}

}  // namespace

DueSignals::DueSignals(const ucontext_t& context, uint64_t own_signals)
    : programs_mask_(os::bits_of(context.uc_sigmask)), own_signals_(own_signals) {
  const uint64_t programs = ~(own_signals | faults);
  if (is_on_signal_stack(context) &&
      handled_without(SA_ONSTACK, programs & ~os::mask_of(cancel_signal)) != 0 &&
      os::verdict_on({SYS_rt_tgsigqueueinfo}) == os::Verdict::allowed)
    deferred_ = handled_without(0, programs);
}

DueSignals::~DueSignals() {
  if (timer_ >= 0) os::call(SYS_timer_delete, timer_);
}

bool DueSignals::deliver(uint64_t blocked) {
  const uint64_t mask = programs_mask_ | own_signals_ | blocked;
  timespec no_time{};
  if (!are_deferred()) return os::call(SYS_ppoll, nullptr, 0, &no_time, &mask, sizeof mask) == -EINTR;
  // Sent to this thread again, it can no longer go to another that sees it too.
  const uint64_t due = deferred_ & ~mask;
  siginfo_t info{};
  const long signal = os::call(SYS_rt_sigtimedwait, &due, &info, &no_time, sizeof due);
  return signal > 0 && os::call(SYS_rt_tgsigqueueinfo, os::process_id(), os::thread_id(), signal, &info) == 0;
}

bool DueSignals::deliver_interrupting() {
  const uint64_t interrupting = handled_without(SA_RESTART, pending_signals());
  return interrupting != 0 && deliver(~interrupting);
}

uint64_t DueSignals::prepare_to_wait() {
  if (are_deferred() && timer_ < 0) {
    timer_ = start_interrupting(os::thread_id(), CLOCK_MONOTONIC, {{0, 10'000'000}, {0, 10'000'000}});
    if (timer_ < 0) deferred_ = 0;
  }
  return programs_mask_ | deferred_ | (settings.cpu_hz != 0 ? os::mask_of(cpu_sample_signal) : 0);
}

}  // namespace memlog::snapshot
