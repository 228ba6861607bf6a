#include "snapshot/stopping.h"

#include <algorithm>
#include <utility>

#include "format/board.h"
#include "os/system_call.h"
#include "recorder/threads.h"

namespace memlog::snapshot {
namespace {

using Hold = HaltedThread::Hold;
using State = ThreadStatus::State;

/// Counted in dozes and not by the clock, which goes on while the whole process is stopped or starved.
constexpr uint64_t patience_ns = 2'000'000'000;
constexpr uint64_t shortest_doze_ns = 50'000;
constexpr uint64_t longest_doze_ns = 2'000'000;
/// A thread that has been left asleep and has woken this often is not waited for again.
constexpr uint16_t most_wakings = 20;
constexpr uint16_t most_stuck_passes = 12;

clockid_t cpu_clock_of(uint32_t tid) {
  constexpr uint32_t scheduled_time_of_thread = 6;
  return static_cast<clockid_t>(~tid << 3 | scheduled_time_of_thread);
}

uint64_t cpu_ns_of(uint32_t tid) {
  timespec time{};
  os::call(SYS_clock_gettime, cpu_clock_of(tid), &time);
  return os::to_ns(time);
}

uint32_t place_hash(uintptr_t pc, uintptr_t sp, long second_argument) {
  constexpr uint64_t mixer = 0x9e37'79b9'7f4a'7c15;
  return static_cast<uint32_t>(((pc * mixer + sp) * mixer + static_cast<uint64_t>(second_argument)) * mixer >>
                               33);
}

/// It fires at each of the kernel's ticks that finds the thread running.
int start_stopping_timer(uint32_t tid) {
  // With less, the time might be up already, and the signal sent at once, into whatever call the thread is
  // in.
  return start_interrupting(tid, cpu_clock_of(tid), {{0, 500'000}, {0, 100'000}});
}

/// The signal itself tells the thread what it was doing, since it may arrive after the snapshot is over.
bool wake(uint32_t tid, const Sleep& sleep) {
  siginfo_t info{};
  info.si_signo = format::snapshot_signal;
  info.si_code = SI_QUEUE;
  info.si_errno = static_cast<int>(sleep.call.number + 1);
  info.si_uid = place_hash(sleep.pc, sleep.sp, sleep.call.arguments[1]);
  info.si_value.sival_ptr = reinterpret_cast<void*>(sleep.call.arguments[0]);
  return os::call(SYS_rt_tgsigqueueinfo, process.pid, tid, format::snapshot_signal, &info) == 0;
}

}  // namespace

int start_interrupting(uint32_t tid, clockid_t clock, const itimerspec& schedule) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = format::snapshot_signal;
  event.sigev_value.sival_int = static_cast<int>(TimerPurpose::stop);
  event._sigev_un._tid = static_cast<pid_t>(tid);
  int timer = -1;
  if (os::call(SYS_timer_create, clock, &event, &timer) != 0) return -1;
  os::call(SYS_timer_settime, timer, 0, &schedule, nullptr);
  return timer;
}

std::optional<WaitNote> sleep_told_by(const siginfo_t& info, const ucontext_t& context) {
  if (info.si_code != SI_QUEUE || info.si_errno == 0) return std::nullopt;
  const bool is_rewound = arch::repeated_call(context) >= 0;
  const uintptr_t pc = arch::pc_of(context) + (is_rewound ? arch::call_instruction_bytes : 0);
  if (info.si_uid != place_hash(pc, arch::sp_of(context), arch::arguments_of(context)[1])) return WaitNote{};
  return WaitNote{info.si_errno - 1, os::as_argument(info.si_value.sival_ptr)};
}

HaltedThread* Stop::find(uint32_t tid) const {
  HaltedThread* found = std::ranges::lower_bound(threads_, tid, {}, &HaltedThread::tid);
  return found != threads_.end() && found->tid == tid ? found : nullptr;
}

/// Returns whether there were any.
bool Stop::add_new_threads() {
  const size_t known_count = known_entries_.size();
  for (const uint32_t entry : entries_) {
    if (std::binary_search(known_entries_.begin(), known_entries_.begin() + known_count, entry)) continue;
    known_entries_.add(entry);
    const ThreadStatus status = status_of(entry);
    // The kernel's workers for io_uring run none of the program's code.
    if (status.state != State::gone && !status.name.view().starts_with("iou-"))
      threads_.add({.entry = entry, .tid = status.tid, .name = status.name});
  }
  if (known_entries_.size() == known_count) return false;
  std::ranges::sort(known_entries_);
  std::ranges::sort(threads_, {}, &HaltedThread::tid);
  return true;
}

void Stop::take_in_parked() {
  const auto take_in = [this](const ParkedThread& parked) {
    HaltedThread* thread = find(parked.tid);
    if (thread == nullptr) return;
    thread->hold = Hold::parked;
    thread->parked = &parked;
  };
  take_in(self_);
  for (const ParkedThread* at = parked_threads.load(std::memory_order_acquire); at != nullptr; at = at->next)
    take_in(*at);
}

/// Those that allocate get a moment to park by themselves, where they hold none of the allocator's locks.
void Stop::urge(HaltedThread& thread, bool is_first_pass) {
  const uint64_t cpu_ns = cpu_ns_of(thread.tid);
  if (thread.hold == Hold::left_asleep) {
    if (cpu_ns == thread.cpu_ns || ++thread.wakings >= most_wakings) return;
    thread.hold = Hold::none;
  }
  const ThreadStatus status = status_of(thread.entry);
  if (status.state == State::gone) thread.hold = Hold::gone;
  if (status.state == State::gone || (status.state == State::running && is_first_pass)) return;

  const Sleep sleep = reads_sleeps_ && status.state != State::running ? sleep_of(thread.entry) : Sleep{};
  const bool is_asleep = status.state == State::asleep && (sleep.sp != 0 || !reads_sleeps_);
  if (is_asleep && may_signal_ && status.takes_signal && sleep.sp != 0 &&
      can_resume_exactly(sleep.call, sleep.pc) && wake(thread.tid, sleep))
    return;
  if (thread.timer < 0 && may_signal_ && status.takes_signal) thread.timer = start_stopping_timer(thread.tid);
  if (!is_asleep && (status.state != State::stuck || ++thread.stuck_passes < most_stuck_passes)) return;
  thread.hold = Hold::left_asleep;
  thread.sleep = sleep;
  thread.cpu_ns = cpu_ns;
}

/// A sleeper that was woken by a thread on its way to stop may still wait for a processor, and then its CPU
/// clock shows nothing. Returns whether there were any.
bool Stop::take_up_woken() {
  bool has_any = false;
  for (HaltedThread& thread : threads_) {
    if (thread.hold != Hold::left_asleep || thread.wakings >= most_wakings) continue;
    if (status_of(thread.entry).state != State::running && cpu_ns_of(thread.tid) == thread.cpu_ns) continue;
    ++thread.wakings;
    thread.hold = Hold::none;
    has_any = true;
  }
  return has_any;
}

Stop::Outcome Stop::stop_threads() {
  threads_.clear();
  known_entries_.clear();
  if (!list_threads(entries_)) return Outcome::no_proc;
  add_new_threads();
  if (threads_.size() > 1) {
    reads_sleeps_ = are_sleeps_readable();
    may_signal_ = os::verdict_on({SYS_rt_sigreturn}) == os::Verdict::allowed;
    open_parking();
  }
  uint64_t dozed_ns = 0;
  unsigned entangled_passes = 0;
  for (uint64_t doze_ns = shortest_doze_ns; dozed_ns < patience_ns;
       doze_ns = std::min(doze_ns * 3 / 2, longest_doze_ns)) {
    take_in_parked();
    for (HaltedThread& thread : threads_) {
      if (thread.hold == Hold::none || thread.hold == Hold::left_asleep) urge(thread, dozed_ns == 0);
    }
    take_in_parked();
    bool is_entangled = false;
    for_each_held_stream([&](uint32_t tid) {
      const HaltedThread* thread = find(tid);
      if (thread == nullptr || thread->hold == Hold::parked || thread->hold == Hold::gone) return;
      is_entangled =
          is_entangled || status_of(thread->entry).state == State::asleep || thread->stuck_passes > 0;
    });
    entangled_passes += is_entangled ? 1 : 0;
    if (entangled_passes == most_stuck_passes) return Outcome::entangled;
    const bool are_all_held = std::ranges::count(threads_, Hold::none, &HaltedThread::hold) == 0;
    // Only a thread that runs can start another, so the list is final once a reading of it has none.
    if (are_all_held && !is_entangled && !take_up_woken() &&
        (threads_.size() == 1 || !list_threads(entries_) || !add_new_threads()))
      return threads_.has_overflowed() ? Outcome::restless : Outcome::stopped;
    doze(doze_ns);
    dozed_ns += doze_ns;
  }
  return Outcome::restless;
}

bool Stop::has_any_run() {
  const bool has_run = std::ranges::any_of(threads_, [](const HaltedThread& thread) {
    return thread.hold == Hold::left_asleep && cpu_ns_of(thread.tid) != thread.cpu_ns;
  });
  take_in_parked();
  return has_run;
}

void Stop::release() {
  for (HaltedThread& thread : threads_) {
    if (thread.timer >= 0) os::call(SYS_timer_delete, std::exchange(thread.timer, -1));
  }
  close_parking();
}

}  // namespace memlog::snapshot
