// One account of each process's resident memory, from its own readings, the launcher's and the kernel's
// peaks.
#include <algorithm>
#include <utility>

#include "read/limits.h"
#include "read/trace/process_tracker.h"

namespace memlog {
namespace {

/// The launcher speaks each second. If it has been silent for this long, it is stopped or dead.
constexpr uint64_t longest_silence_ns = 3'000'000'000;

uint64_t less_tracer(uint64_t size_bytes, uint64_t tracer_bytes) {
  return std::min(size_bytes - std::min(size_bytes, tracer_bytes), limits::max_size_bytes);
}

template <class Record>
void take_tracers_share(TrackedProcess::Residence& residence, const Record& record) {
  if (record.tracer_bytes != 0) residence.tracer_bytes = record.tracer_bytes;
  residence.tracer_peak_bytes = std::max(residence.tracer_peak_bytes, record.tracer_peak_bytes);
}

}  // namespace

void ProcessTracker::write_rss(Process& process, ThreadId thread, uint64_t size_bytes) {
  process.residence.most_bytes = std::max(process.residence.most_bytes, size_bytes);
  out_.push({.value = size_bytes, .thread = thread, .kind = EventKind::rss});
}

// What the tracer held at that moment isn't known. Taking off its most keeps the figure from being too high.
void ProcessTracker::write_peak(Process& process, uint64_t kernel_peak_bytes) {
  Process::Residence& residence = process.residence;
  const uint64_t since_ns = out_.time_ns() - std::exchange(residence.most_since_ns, out_.time_ns());
  const uint64_t peak_bytes = less_tracer(kernel_peak_bytes, residence.tracer_peak_bytes);
  const bool is_news = peak_bytes > residence.most_bytes;
  // Without news, the event still tells that an unwatched process hid no higher peak.
  if (!is_news && residence.is_watched) return;
  residence.most_bytes = std::max(residence.most_bytes, peak_bytes);
  out_.push(
      {.address = residence.is_watched ? std::min(since_ns, process.log->header().interval_ns) : since_ns,
       .value = is_news ? peak_bytes : 0,
       .thread = process.first_thread,
       .kind = EventKind::rss_peak});
}

void ProcessTracker::take_accounted_peak(Process& process, uint64_t peak_bytes) {
  Process::Residence& residence = process.residence;
  if (!process.has_started || residence.has_last_peak || peak_bytes <= residence.foreign_peak_bytes) return;
  // The kernel's figure is the largest of its own peak and those of the children that it has waited for.
  if (process.family.unaccounted_children > 0) return;
  residence.has_last_peak = true;
  write_peak(process, peak_bytes);
}

void ProcessTracker::apply(Process& process, ThreadId thread, const format::Rss& record) {
  Process::Residence& residence = process.residence;
  if (residence.is_watched && out_.time_ns() > watched_until_ns_ + longest_silence_ns) stop_watching();
  take_tracers_share(residence, record);
  // The launcher logs only what differs from its own last reading, so it wouldn't correct one of these.
  if (!residence.is_watched || record.kernel_peak_bytes != 0) write_rss(process, thread, record.size_bytes);
  if (record.kernel_peak_bytes == 0) return;
  residence.has_last_peak = true;
  write_peak(process, record.kernel_peak_bytes);
}

void ProcessTracker::apply(Process& /*process*/, const format::WatchedRss& record) {
  Process* watched = with_serial(record.process);
  // After an exec the reading may be of the next program.
  if (watched == nullptr || !watched->has_started || watched->has_ended ||
      watched->info.ended != Ending::unknown)
    return;
  out_.advance_time(watcher_time_ns_);
  watched_until_ns_ = out_.time_ns();
  Process::Residence& residence = watched->residence;
  take_tracers_share(residence, record);
  write_rss(*watched, watched->first_thread, less_tracer(record.size_bytes, residence.tracer_bytes));
  write_peak(*watched, record.kernel_peak_bytes);
  if (std::exchange(residence.is_watched, true)) return;
  watched_.insert(watched->serial);
  out_.push({.value = 1, .thread = watched->first_thread, .kind = EventKind::rss_watch});
}

void ProcessTracker::apply(Process& /*process*/, const format::WatchedPss& record) {
  const Process* watched = with_serial(record.process);
  if (watched == nullptr || !watched->residence.is_watched || watched->has_ended ||
      watched->info.ended != Ending::unknown)
    return;
  out_.advance_time(watcher_time_ns_);
  out_.push({.address = record.round,
             .value = less_tracer(record.size_bytes, watched->residence.tracer_bytes),
             .thread = watched->first_thread,
             .kind = EventKind::pss});
}

void ProcessTracker::apply(Process& /*process*/, const format::Watching& record) {
  std::erase_if(watched_, [&](uint32_t serial) { return process(serial).has_ended; });
  const auto goes_on = [&](uint32_t serial) { return process(serial).info.ended == Ending::unknown; };
  if (std::ranges::any_of(watched_, goes_on)) out_.advance_time(watcher_time_ns_);
  watched_until_ns_ = out_.time_ns();
  if (record.on == 0) stop_watching();
}

void ProcessTracker::stop_watching() {
  for (const uint32_t serial : std::exchange(watched_, {})) {
    Process& watched = process(serial);
    if (watched.has_ended) continue;
    watched.residence.is_watched = false;
    watched.residence.most_since_ns = out_.time_ns();
    out_.push({.value = 0, .thread = watched.first_thread, .kind = EventKind::rss_watch});
  }
}

}  // namespace memlog
