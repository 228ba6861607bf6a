#include "lifecycle/lifecycle.h"

#include <sys/mman.h>

#include "os/memory.h"
#include "os/system_call.h"
#include "recorder/cpu_samples.h"
#include "recorder/rss.h"
#include "recorder/sampling.h"
#include "recorder/spans.h"
#include "recorder/stack_check.h"
#include "recorder/threads.h"
#include "snapshot/triggers.h"

namespace memlog {
namespace {

/// A store to a log that someone has truncated raises SIGBUS.
bool on_bus_error(int /*signal*/, const siginfo_t& info, const ucontext_t& /*context*/) {
  if (info.si_code <= 0 || !os::detach_shared(info.si_addr)) return false;
  log::file.lose(format::loss_file_removed);
  return true;
}

bool on_pause_signal(int /*signal*/, const siginfo_t& /*info*/, const ucontext_t& /*context*/) {
  toggle_pause();
  return false;
}

void share_signals(os::SetAction set_action) {
  os::share_signal(SIGBUS, on_bus_error, os::Unhandled::fatal, set_action);
  // A pretended block could not be made real again in every thread, when tracing ends.
  if (!process.is_attached) os::on_bus_unchecked = [] { this_thread.stream = nullptr; };
  if (settings.cpu_hz != 0)
    os::share_signal(cpu_sample_signal, on_cpu_timer, os::Unhandled::ignored, set_action);
}

/// What outlasts a stop.
bool prepare_process() {
  static constinit bool is_prepared = false;
  if (is_prepared) return true;
  os::find_vdso_clock();
  if (os::call(SYS_madvise, &fork_page, sizeof fork_page, MADV_WIPEONFORK) != 0) {
    os::say({"the tracer needs Linux 4.14 or later (MADV_WIPEONFORK); the program runs untraced"});
    return false;
  }
  os::count_touched(static_cast<int64_t>(own_image_resident_bytes));
  log::file.on_loss = process.stop = stop_tracing;
  is_prepared = true;
  return true;
}

}  // namespace

bool start_tracing(const Allocator& allocator, char** environment, const Attachment* attachment) {
  const os::SignalsBlocked blocked;
  process.is_attached = attachment != nullptr;
  // A service's stderr is not where its tracing was asked for.
  if (!process.is_attached) os::remember_stderr();
  // The checking build is the oracle for ordering too.
  const auto stamp_source =
      checks_stacks ? format::StampSource::shared_counter : format::StampSource::cpu_clock;
  if (!prepare_process() ||
      !log::file.open(environment, settings, stamp_source, attachment != nullptr ? attachment->log : -1))
    return false;
  unwind::follows_generated_code = settings.records_scripts;
  os::TickWatch::choose_clock(log::file.run().interval_ns);
  if (allocator.is_sanitizer) settings.cpu_hz = 0;
  // A process whose heap is out of sight only says so, unless its time was asked for.
  const bool has_work = allocator.obstacle.empty() || settings.cpu_hz != 0 || wants_spans();
  if (has_work && !allocator.is_sanitizer) {
    watch_thread_ends(attachment != nullptr ? attachment->first_threads_state
                                            : reinterpret_cast<uintptr_t>(&this_thread));
    if (attachment != nullptr) list_cpu_timers();
    share_signals(allocator.set_action);
    if (log::file.run().sample_bytes != 0 && !start_sampling()) log::file.lose(format::loss_no_memory);
  }
  snapshot::share_signals(allocator);
  // Whoever sends it to all of a run's processes must not kill one.
  if (settings.pause_signal != 0 && !allocator.is_sanitizer)
    os::share_signal(settings.pause_signal, on_pause_signal, os::Unhandled::ignored, allocator.set_action);
  if (!log::file.has_failed()) start_recording(allocator);
  if (allocator.obstacle.empty() && is_tracing()) snapshot::start(allocator);
  if (attachment != nullptr) start_cpu_timers_of(attachment->tids);
  if (!has_work) {
    if (const HeldStream stream; stream) stream->seal();
    os::on_own_memory_change = nullptr;
    stop_tracing();
  }
  return is_tracing();
}

void stop_tracing() {
  stop_recording();
  snapshot::stop();
  // Other threads delete their own at their next sample.
  if (this_thread.own.lineage == process.lineage && process.serial != 0) stop_cpu_timer();
}

void release_process() {
  stop_watching_thread_ends();
  os::unshare_signals();
  log::file.hidden_descriptor().close();
}

}  // namespace memlog
