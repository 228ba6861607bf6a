#include "recorder/cpu_samples.h"

#include <utility>

#include "os/system_call.h"
#include "recorder/threads.h"

namespace memlog {
namespace {

/// Its address tells our timers' signals from the program's.
char timer_mark;

std::atomic<bool> has_reported_failure;

}  // namespace

void start_cpu_timer() {
  if (settings.cpu_hz == 0) return;
  // Holding a stream also arranges for the thread's end to be noticed.
  const HeldStream stream;
  if (!stream || this_thread.own.cpu_timer != 0) return;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = cpu_sample_signal;
  event.sigev_value.sival_ptr = &timer_mark;
  event._sigev_un._tid = static_cast<pid_t>(os::thread_id());
  int timer = 0;
  if (os::call(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0) {
    if (has_reported_failure.exchange(true, std::memory_order_relaxed)) return;
    return stream->notice(format::NoticeCode::feature_missing,
                          "some threads have no CPU samples: the kernel gave no timer");
  }
  this_thread.own.cpu_timer = timer + 1;
  this_thread.own.sampled_cpu_ns = os::now_ns(CLOCK_THREAD_CPUTIME_ID);

  const auto as_timespec = [](uint64_t ns) {
    return timespec{static_cast<time_t>(ns / 1'000'000'000), static_cast<long>(ns % 1'000'000'000)};
  };
  // The first sample falls anywhere in a period, so that threads shorter than one get their share.
  const uint64_t period_ns = 1'000'000'000 / settings.cpu_hz;
  const uint64_t first_ns = 1 + (os::now_ns() * 0x9e37'79b9'7f4a'7c15ULL >> 20) % period_ns;
  const itimerspec schedule{as_timespec(period_ns), as_timespec(first_ns)};
  os::call(SYS_timer_settime, timer, 0, &schedule, nullptr);
}

void stop_cpu_timer() {
  if (this_thread.own.cpu_timer != 0)
    os::call(SYS_timer_delete, std::exchange(this_thread.own.cpu_timer, 0) - 1);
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
  stream->write(format::CpuSample{stack, cpu_ns - previous_ns});
  return true;
}

}  // namespace memlog
