#include "recorder/cpu_samples.h"

#include <utility>

#include "os/memory.h"
#include "os/system_call.h"
#include "recorder/threads.h"

namespace memlog {
namespace {

/// Its address tells our timers' signals from the program's.
char timer_mark;

std::atomic<bool> has_reported_failure;

/// Each entry is 0, or the process's lineage above a timer's id: a forked child has none of its parent's.
/// Whoever takes one out deletes the timer. They order nothing.
std::span<std::atomic<uint64_t>> timer_list;

uint64_t listed_as(int timer) { return uint64_t{process.lineage} << 32 | static_cast<uint32_t>(timer); }

bool replace_in_list(uint64_t old_entry, uint64_t new_entry) {
  for (std::atomic<uint64_t>& entry : timer_list) {
    uint64_t held = old_entry;
    if (entry.load(std::memory_order_relaxed) == held &&
        entry.compare_exchange_strong(held, new_entry, std::memory_order_relaxed))
      return true;
  }
  return timer_list.empty();
}

uint64_t period_ns() { return 1'000'000'000 / settings.cpu_hz; }

/// Returns its id, or -1.
int create_timer(Stream& stream, uint32_t tid) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = cpu_sample_signal;
  event.sigev_value.sival_ptr = &timer_mark;
  event._sigev_un._tid = static_cast<pid_t>(tid);
  // How the kernel names a thread's CPU clock, as pthread_getcpuclockid does.
  const auto clock = static_cast<clockid_t>(~tid << 3 | 6);
  int timer = 0;
  const bool is_created = os::call(SYS_timer_create, tid == os::thread_id() ? CLOCK_THREAD_CPUTIME_ID : clock,
                                   &event, &timer) == 0;
  if (!is_created || !replace_in_list(0, listed_as(timer))) {
    if (is_created) os::call(SYS_timer_delete, timer);
    if (!has_reported_failure.exchange(true, std::memory_order_relaxed))
      stream.notice(format::NoticeCode::feature_missing,
                    "some threads have no CPU samples: the kernel gave no timer");
    return -1;
  }
  const auto as_timespec = [](uint64_t ns) {
    return timespec{static_cast<time_t>(ns / 1'000'000'000), static_cast<long>(ns % 1'000'000'000)};
  };
  // The first sample falls anywhere in a period, so that threads shorter than one get their share.
  const uint64_t first_ns = 1 + (os::now_ns() * 0x9e37'79b9'7f4a'7c15ULL >> 20) % period_ns();
  const itimerspec schedule{as_timespec(period_ns()), as_timespec(first_ns)};
  os::call(SYS_timer_settime, timer, 0, &schedule, nullptr);
  return timer;
}

}  // namespace

void start_cpu_timer() {
  if (settings.cpu_hz == 0) return;
  // Holding a stream also arranges for the thread's end to be noticed.
  const HeldStream stream;
  if (!stream || this_thread.own.cpu_timer != 0) return;
  this_thread.own.sampled_cpu_ns = os::now_ns(CLOCK_THREAD_CPUTIME_ID);
  this_thread.own.cpu_timer = create_timer(*stream, os::thread_id()) + 1;
}

void stop_cpu_timer() {
  const int timer = std::exchange(this_thread.own.cpu_timer, 0) - 1;
  if (timer >= 0 && replace_in_list(listed_as(timer), 0)) os::call(SYS_timer_delete, timer);
}

void list_cpu_timers() {
  constexpr size_t most_timers = 16384;
  void* memory = settings.cpu_hz != 0 ? os::map_private(most_timers * sizeof(uint64_t)) : nullptr;
  if (memory == nullptr) settings.cpu_hz = 0;
  timer_list = {static_cast<std::atomic<uint64_t>*>(memory), memory != nullptr ? most_timers : 0};
}

void start_cpu_timers_of(std::span<const uint32_t> tids) {
  const HeldStream stream(settings.cpu_hz != 0);
  for (const uint32_t tid : tids) {
    if (stream && tid != os::thread_id() && os::call(SYS_tgkill, process.pid, tid, 0) == 0)
      create_timer(*stream, tid);
  }
}

void stop_all_cpu_timers() {
  for (std::atomic<uint64_t>& entry : timer_list) {
    const uint64_t held = entry.exchange(0, std::memory_order_relaxed);
    if (held != 0 && held >> 32 == process.lineage) os::call(SYS_timer_delete, static_cast<uint32_t>(held));
  }
}

bool is_cpu_sample(const siginfo_t& info) {
  return info.si_code == SI_TIMER && info.si_value.sival_ptr == &timer_mark;
}

bool on_cpu_timer(int /*signal*/, const siginfo_t& info, const ucontext_t& context) {
  if (!is_cpu_sample(info)) return false;
  if (!is_tracing()) {
    stop_cpu_timer();
    return true;
  }
  const uint64_t cpu_ns = os::now_ns(CLOCK_THREAD_CPUTIME_ID);
  const uint64_t previous_ns = std::exchange(this_thread.own.sampled_cpu_ns, cpu_ns);
  const HeldStream stream(is_recording());
  if (!stream) return true;
  const uint32_t stack = stream->definitions().stack_of(context);
  stream->set_scope(this_thread.scope);
  stream->order();
  stream->mark_exact_time();
  // A thread whose timer another has started may have run for days before.
  stream->write(format::CpuSample{stack, previous_ns != 0 ? cpu_ns - previous_ns : period_ns()});
  return true;
}

}  // namespace memlog
