#include "snapshot/triggers.h"

#include <cstdlib>

#include "format/board.h"
#include "os/system_call.h"
#include "recorder/cpu_samples.h"
#include "recorder/threads.h"
#include "snapshot/callers.h"
#include "snapshot/snapshot.h"

namespace memlog::snapshot {
namespace {

using format::SnapshotCause;

constexpr uint64_t retry_ns = 500'000;
/// After this many tries a snapshot is taken whatever the threads are doing.
constexpr unsigned patient_tries = 200;

struct KernelAction {
  void (*handler)(int, siginfo_t*, void*);
  uint64_t flags;
  void (*restorer)();
  uint64_t mask;
};
constinit KernelAction displaced_action{};

// None of these orders anything.
std::atomic<bool> is_started;
std::atomic<bool> has_exited;
std::atomic<bool> has_lost_first_thread;
std::atomic<int> period_timer;  ///< The kernel's id plus one.
std::atomic<int> retry_timer;
std::atomic<uint64_t> period_end_ns;
/// What signals have asked for and is yet to be done.
std::atomic<uint32_t> owed_to_signals;
std::atomic<bool> is_owed_to_period;
std::atomic<uint32_t> owed_tickets[std::size(format::Board{}.snapshot_answers)];
std::atomic<uint32_t> failed_tries;

/// These never reach the program, unless it has a handler of its own for them.
uint64_t own_signals() {
  return os::mask_of(format::snapshot_signal) | settings.snapshots.signals |
         (settings.cpu_hz != 0 ? os::mask_of(cpu_sample_signal) : 0);
}

void set_timer(std::atomic<int>& timer, TimerPurpose purpose, uint64_t delay_ns, bool repeats) {
  if (timer.load(std::memory_order_relaxed) == 0) {
    sigevent event{};
    // A signal for the whole process may wake one thread and be taken by another, and nothing then resumes
    // the first one's call.
    event.sigev_notify =
        has_lost_first_thread.load(std::memory_order_relaxed) ? SIGEV_SIGNAL : SIGEV_THREAD_ID;
    event._sigev_un._tid = static_cast<pid_t>(process.pid);
    event.sigev_signo = format::snapshot_signal;
    event.sigev_value.sival_int = static_cast<int>(purpose);
    int id = 0;
    int none = 0;
    if (os::call(SYS_timer_create, CLOCK_MONOTONIC, &event, &id) != 0) return;
    if (!timer.compare_exchange_strong(none, id + 1, std::memory_order_relaxed))
      os::call(SYS_timer_delete, id);
  }
  const timespec delay{static_cast<time_t>(delay_ns / 1'000'000'000),
                       static_cast<long>(delay_ns % 1'000'000'000)};
  const itimerspec schedule{repeats ? delay : timespec{}, delay};
  os::call(SYS_timer_settime, timer.load(std::memory_order_relaxed) - 1, 0, &schedule, nullptr);
}

void start_period() {
  if (settings.snapshots.period_ns == 0) return;
  period_end_ns.store(os::now_ns() + settings.snapshots.period_ns, std::memory_order_relaxed);
  set_timer(period_timer, TimerPurpose::period, settings.snapshots.period_ns, true);
  const HeldStream stream(period_timer.load(std::memory_order_relaxed) == 0);
  if (stream)
    stream->notice(format::NoticeCode::feature_missing,
                   "it has no periodic snapshots: the kernel gave no timer");
}

void delete_timers() {
  for (std::atomic<int>* timer : {&period_timer, &retry_timer}) {
    if (const int id = timer->exchange(0, std::memory_order_relaxed); id != 0)
      os::call(SYS_timer_delete, id - 1);
  }
}

void stop_timers() {
  settings.snapshots.period_ns = 0;
  delete_timers();
}

void pass_timers_on() {
  if (os::thread_id() != process.pid) return;
  has_lost_first_thread.store(true, std::memory_order_relaxed);
  const bool may_owe = retry_timer.load(std::memory_order_relaxed) != 0;
  delete_timers();
  start_period();
  if (may_owe) set_timer(retry_timer, TimerPurpose::retry, retry_ns, false);
}

/// The timer may have fired again during a snapshot that took longer than the period.
bool is_period_over() { return os::now_ns() >= period_end_ns.load(std::memory_order_relaxed); }

void begin_forked_child() {
  forget_parents_snapshot();
  period_timer = retry_timer = 0;
  owed_to_signals = failed_tries = 0;
  has_exited = has_lost_first_thread = is_owed_to_period = false;
  for (std::atomic<uint32_t>& ticket : owed_tickets) ticket = 0;
  start_period();
}

bool is_in_tracer(uintptr_t pc) { return os::module_range_at(&process).contains(pc); }

/// Within a hook, a realloc may have logged the free of its block and not yet the allocation.
bool is_between_events(const ucontext_t& context) {
  return !holds_any_stream() && !is_in_tracer(arch::pc_of(context));
}

void describe(const ucontext_t& context, ParkedThread& thread) {
  // No vector register outlasts a call, and stale pointers in them would hide leaks.
  const bool is_in_call = arch::is_after_call(context) || arch::repeated_call(context) >= 0;
  thread.sp = arch::sp_of(context) - arch::red_zone_bytes;
  thread.registers[0] = arch::general_registers(context);
  thread.registers[1] = is_in_call ? arch::Words{} : arch::vector_registers(context);
}

void park_in_handler(const ucontext_t& context) {
  if (!is_parking_open() || !is_between_events(context)) return;
  ParkedThread self;
  describe(context, self);
  park(self);
}

/// False if it has to be tried again.
bool try_in_handler(SnapshotCause cause, const ucontext_t& context, uint32_t ticket = 0) {
  ParkedThread self{.tid = os::thread_id()};
  describe(context, self);
  const bool insists = failed_tries.load(std::memory_order_relaxed) >= patient_tries;
  if (is_parking_open()) return false;
  const Result result = insists || is_between_events(context)
                            ? take({.cause = cause, .insists = insists}, self)
                            : Result::try_again;
  if (result == Result::try_again) {
    failed_tries.fetch_add(1, std::memory_order_relaxed);
    return false;
  }
  failed_tries.store(0, std::memory_order_relaxed);
  if (ticket != 0 && !log::file.has_failed()) {
    auto& answers = log::file.board().snapshot_answers;
    log::shared(answers[ticket % std::size(answers)])
        .store(format::snapshot_answer(ticket, result == Result::taken));
  }
  return true;
}

/// Takes one snapshot for each cause that is owed one. False if any is still owed.
bool pay_what_is_owed(const ucontext_t& context) {
  for (std::atomic<uint32_t>& owed : owed_tickets) {
    const uint32_t ticket = owed.exchange(0, std::memory_order_relaxed);
    if (ticket == 0 || try_in_handler(SnapshotCause::outside, context, ticket)) continue;
    owed.store(ticket, std::memory_order_relaxed);
    return false;
  }
  if (const uint32_t count = owed_to_signals.exchange(0, std::memory_order_relaxed); count != 0) {
    const uint32_t left = count - (try_in_handler(SnapshotCause::signal, context) ? 1 : 0);
    owed_to_signals.fetch_add(left, std::memory_order_relaxed);
    if (left != 0) return false;
  }
  if (!is_owed_to_period.exchange(false, std::memory_order_relaxed)) return true;
  if (!is_period_over()) return true;
  if (!try_in_handler(SnapshotCause::period, context)) {
    is_owed_to_period.store(true, std::memory_order_relaxed);
    return false;
  }
  // The period counts from here, so that the program runs between snapshots however long they take.
  start_period();
  return true;
}

void serve_requests(const ucontext_t& context) {
  if (!is_started.load(std::memory_order_relaxed) || !is_tracing() || is_vfork_child()) return;
  if (pay_what_is_owed(context)) return;
  park_in_handler(context);
  set_timer(retry_timer, TimerPurpose::retry, retry_ns, false);
}

void on_own_signal(int signal, siginfo_t* info, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  if (info->si_code != SI_QUEUE && info->si_code != SI_TIMER) {
    if ((displaced_action.flags & SA_SIGINFO) != 0) displaced_action.handler(signal, info, raw_context);
    return;
  }
  const ucontext_t& programs = programs_context(context);
  const auto purpose = static_cast<TimerPurpose>(info->si_value.sival_int);
  // A timer on the thread's CPU clock interrupts no call.
  if (info->si_code == SI_TIMER && purpose == TimerPurpose::stop && &programs == &context)
    return park_in_handler(context);

  const os::HandlerMask mask(context, false);
  const std::optional<WaitNote> sleep = sleep_told_by(*info, context);
  if (sleep || (info->si_code == SI_TIMER && purpose == TimerPurpose::stop)) {
    park_in_handler(programs);
  } else {
    const auto ticket = static_cast<uint32_t>(info->si_value.sival_int) & format::most_snapshot_ticket;
    if (info->si_code == SI_QUEUE) owed_tickets[ticket % std::size(owed_tickets)] = ticket;
    if (info->si_code == SI_TIMER && purpose == TimerPurpose::period) is_owed_to_period = true;
    serve_requests(programs);
  }
  resume_call(context, sleep.value_or(WaitNote{}), own_signals());
}

bool on_users_signal(int signal, const siginfo_t& /*info*/, const ucontext_t& context) {
  const os::SignalsBlocked blocked;
  if (signal == settings.pause_signal) toggle_pause();
  owed_to_signals.fetch_add(1, std::memory_order_relaxed);
  serve_requests(programs_context(context));
  // The program's own handler interrupts a call as it always has.
  if (!os::has_program_handler(signal)) resume_call(const_cast<ucontext_t&>(context), {}, own_signals());
  return false;
}

/// The frames between the program and here are full of stale words, which would hide leaks.
[[gnu::noinline]] void take_for_caller(SnapshotCause cause, std::string_view name) {
  if (!is_started.load(std::memory_order_relaxed) || !is_tracing() || is_vfork_child()) return;
  const os::SignalsBlocked blocked;
  arch::Registers registers{};
  arch::capture(registers);
  const auto has_left_exit = [](uintptr_t /*pc*/, uintptr_t callees_pc) {
    constexpr uintptr_t exit_bytes = 40;
    return callees_pc - reinterpret_cast<uintptr_t>(&exit) < exit_bytes;
  };
  if (cause != SnapshotCause::exit || !leave_frames(registers, has_left_exit))
    leave_frames(registers, [](uintptr_t pc, uintptr_t /*callees_pc*/) { return !is_in_tracer(pc - 1); });

  for (unsigned tries = 0;;) {
    ParkedThread self{
        .sp = registers.values[arch::sp_register], .registers{registers.values, {}}, .tid = os::thread_id()};
    if (is_parking_open()) {
      park(self);
    } else if (take({cause, name, ++tries >= patient_tries}, self) == Result::try_again) {
      doze(retry_ns);
    } else {
      return;
    }
  }
}

void install_handler() {
  KernelAction action{};
  if (os::call(SYS_rt_sigaction, format::snapshot_signal, nullptr, &action, sizeof action.mask) != 0 ||
      action.handler == on_own_signal)
    return;
  displaced_action = action;
  // The C library refuses this signal, so the way back from a handler is copied from one that it has set.
  if (os::call(SYS_rt_sigaction, SIGBUS, nullptr, &action, sizeof action.mask) != 0) return;
  constexpr uint64_t has_restorer = 0x0400'0000;
  action.handler = on_own_signal;
  action.flags = (action.flags & has_restorer) | SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  action.mask = ~(os::mask_of(SIGBUS) | os::mask_of(SIGSEGV) | os::mask_of(SIGSYS));
  os::call(SYS_rt_sigaction, format::snapshot_signal, &action, nullptr, sizeof action.mask);
}

}  // namespace

void on_new_thread() {
  if (is_started.load(std::memory_order_relaxed) && (displaced_action.flags & SA_SIGINFO) == 0)
    install_handler();
}

void share_signals(const Allocator& allocator) {
  if (allocator.is_sanitizer) return;
  for (int signal = 1; signal <= 64 && settings.snapshots.signals != 0; ++signal) {
    if ((settings.snapshots.signals & os::mask_of(signal)) != 0)
      os::share_signal(signal, on_users_signal, os::Unhandled::ignored, allocator.set_action);
  }
}

void start(const Allocator& allocator) {
  origins.has_glibcs_allocator = allocator.name == "glibc";
  // Later modules' records are blocks. A tracer that came late can't tell, and takes all the heap for a root.
  origins.last_first_module = nullptr;
  for (const link_map* module = os::first_module(); module != nullptr && !process.is_attached;
       module = module->l_next)
    origins.last_first_module = module;
  notes_times = settings.snapshots.is_wanted && origins.last_first_module != nullptr;
  os::fronts_all_handlers = settings.snapshots.is_wanted && !allocator.is_sanitizer;
  process.on_fork = begin_forked_child;
  process.on_thread_end = pass_timers_on;
  is_started.store(true, std::memory_order_relaxed);
  install_handler();
  start_period();
}

void stop() {
  if (!is_started.exchange(false, std::memory_order_relaxed)) return;
  // Timers aren't inherited, and a child that is not to be traced still has its parent's ids.
  if (process.serial != 0) stop_timers();
  KernelAction action{};
  os::call(SYS_rt_sigaction, format::snapshot_signal, nullptr, &action, sizeof action.mask);
  if (action.handler != on_own_signal) return;
  if ((displaced_action.flags & SA_SIGINFO) == 0) {
    // Ignoring it drops one that is pending, which would otherwise be fatal.
    action.handler = reinterpret_cast<decltype(action.handler)>(reinterpret_cast<void*>(SIG_IGN));
    os::call(SYS_rt_sigaction, format::snapshot_signal, &action, nullptr, sizeof action.mask);
  }
  os::call(SYS_rt_sigaction, format::snapshot_signal, &displaced_action, nullptr, sizeof action.mask);
}

void note_fork() { has_forked.store(true, std::memory_order_relaxed); }

void take_on_call(std::string_view name) { take_for_caller(SnapshotCause::call, name); }

void take_at_exit() {
  if (!settings.snapshots.at_exit || !is_tracing() || is_vfork_child() || has_exited.exchange(true)) return;
  stop_timers();
  take_for_caller(SnapshotCause::exit, {});
}

}  // namespace memlog::snapshot
