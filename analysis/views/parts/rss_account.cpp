#include "views/parts/rss_account.h"

#include <algorithm>
#include <utility>

namespace memlog {
namespace {

using namespace std::chrono_literals;

/// A busy machine keeps a process waiting for about this long, in which its memory hardly changes.
constexpr Duration scheduling_delay = 50ms;
constexpr size_t most_stretches = 1000;

/// `stretch` ends no earlier than those of the list.
void join(std::vector<Stretch>& stretches, Stretch stretch, Duration within) {
  for (; !stretches.empty() && stretch.from - stretches.back().to <= within; stretches.pop_back())
    stretch.from = std::min(stretch.from, stretches.back().from);
  stretches.push_back(stretch);
}

/// Only the launcher sees how the first process ends.
bool was_launched(const Catalog& catalog) {
  return std::ranges::any_of(catalog.processes, [&](const ProcessInfo& process) {
    return process.pid == catalog.processes.begin()->pid && (process.has_exit_status || process.signal != 0);
  });
}

}  // namespace

RssAccount::Readings& RssAccount::readings_of(ProcessId process) {
  if (index_of(process) >= processes_.size()) processes_.resize(index_of(process) + 1);
  return processes_[index_of(process)];
}

bool RssAccount::is_stale(const Readings& readings, Duration now) const {
  return readings.known_at && !readings.is_watched &&
         now - *readings.known_at > 2 * interval_ + scheduling_delay;
}

void RssAccount::open_window(Duration now) {
  window_start_ = now;
  peak_pss_bytes_ = std::min(round_pss_bytes_, sum_.bytes());
  for (size_t index = 0; index < processes_.size(); ++index) {
    Readings& readings = processes_[index];
    // A reading from long before says nothing of the window.
    if (is_stale(readings, now)) sum_.set(static_cast<ProcessId>(index), readings.size_bytes = 0);
    readings.peak_bytes = readings.size_bytes;
    readings.is_in_window = readings.known_at.has_value();
    readings.may_hide_peak = false;
    raise_pss(readings, readings.size_bytes);
  }
  peak_bytes_ = sum_.bytes();
}

void RssAccount::catch_up(Readings& readings, Duration now) {
  if (window_start_ && now > *window_start_ && is_stale(readings, now)) {
    add_unknown({std::max(*readings.known_at + interval_, *window_start_), now});
    readings.may_hide_peak = true;
  }
  if (readings.known_at) readings.known_at = now;
}

void RssAccount::add_unknown(Stretch stretch) {
  join(unknown_, stretch, joined_within_);
  while (unknown_.size() > most_stretches) {
    joined_within_ = std::max(2 * joined_within_, interval_ + 1ns);
    for (const Stretch& earlier : std::exchange(unknown_, {})) join(unknown_, earlier, joined_within_);
  }
}

void RssAccount::set_size(ProcessId process, uint64_t size_bytes, Duration now) {
  Readings& readings = readings_of(process);
  catch_up(readings, now);
  if (!readings.has_ended) {
    readings.known_at = now;
    readings.is_in_window = window_start_.has_value();
    readings.has_kernel_peak = false;
  }
  sum_.set(process, readings.size_bytes = size_bytes);
  readings.peak_bytes = std::max(readings.peak_bytes, size_bytes);
  peak_bytes_ = std::max(peak_bytes_, sum_.bytes());
  raise_pss(readings, size_bytes);
}

void RssAccount::raise_pss(const Readings& readings, uint64_t rss_bytes) {
  peak_pss_bytes_ = std::max(peak_pss_bytes_, rss_bytes - std::min(rss_bytes, readings.others_share_bytes));
}

void RssAccount::set_pss(ProcessId process, uint64_t round, uint64_t size_bytes) {
  Readings& readings = readings_of(process);
  readings.others_share_bytes = readings.size_bytes - std::min(readings.size_bytes, size_bytes);
  if (round < pss_round_) return;  // From another log, whose times are a little off.
  if (std::exchange(pss_round_, round) != round) round_pss_bytes_ = 0;
  round_pss_bytes_ = std::min(round_pss_bytes_ + size_bytes, sum_.bytes());
  peak_pss_bytes_ = std::max(peak_pss_bytes_, round_pss_bytes_);
}

void RssAccount::set_peak(ProcessId process, uint64_t size_bytes, Duration within, Duration now) {
  Readings& readings = readings_of(process);
  catch_up(readings, now);
  readings.has_kernel_peak = true;
  if (!window_start_ || now - within < *window_start_) return;
  readings.may_hide_peak = false;
  if (size_bytes == 0) return;
  readings.peak_bytes = std::max(readings.peak_bytes, size_bytes);
  raise_pss(readings, size_bytes);
  // What the others held at that moment is known only if it was just now.
  const uint64_t others_bytes = sum_.bytes() - std::min(sum_.bytes(), readings.size_bytes);
  const bool is_recent = within <= std::min(2 * interval_, scheduling_delay);
  peak_bytes_ = std::max(peak_bytes_, size_bytes + (is_recent ? others_bytes : 0));
  is_peak_partial_ |= !is_recent && size_bytes + others_bytes > peak_bytes_;
}

void RssAccount::set_watched(ProcessId process, bool on, Duration now) {
  Readings& readings = readings_of(process);
  catch_up(readings, now);
  readings.is_watched = on;
  was_watched_ |= on;
}

void RssAccount::end(ProcessId process, Duration now) {
  Readings& readings = readings_of(process);
  if (readings.known_at && !is_stale(readings, now)) readings.ending_bytes = readings.size_bytes;
  catch_up(readings, now);
  readings.known_at.reset();
  readings.has_ended = true;
}

void RssAccount::describe_run(Report& report) const {
  RssAccount account = *this;  // More events may follow.
  bool is_partial = is_peak_partial_;
  bool is_end_known = sum_.bytes() != 0;
  for (size_t index = 0; index < processes_.size(); ++index) {
    Readings& readings = account.processes_[index];
    is_end_known &=
        readings.size_bytes == 0 || last_bytes_of(static_cast<ProcessId>(index), report.to).has_value();
    account.catch_up(readings, report.to);
    // Nothing tells how far one that was killed had got since its last call.
    const bool is_cut_short = readings.is_in_window && !readings.is_watched && !readings.has_kernel_peak &&
                              catalog_.processes[static_cast<ProcessId>(index)].ended == Ending::unknown &&
                              (readings.has_ended || report.to == report.duration);
    is_partial |= readings.may_hide_peak || is_cut_short;
  }
  report.peak_rss_bytes = peak_bytes_;
  report.peak_rss_is_partial = is_partial;
  report.rss_unknown = std::move(account.unknown_);
  if (is_end_known) report.end_rss_bytes = sum_.bytes();
  // A run may be over before the launcher's first round.
  const bool was_brief = (!was_watched_ || peak_pss_bytes_ == peak_bytes_) && was_launched(catalog_);
  if ((pss_round_ != 0 || was_brief) && !lacks_pss_)
    report.peak_pss_bytes = std::min(peak_pss_bytes_, peak_bytes_);
}

std::optional<uint64_t> RssAccount::last_bytes_of(ProcessId process, Duration now) const {
  if (index_of(process) >= processes_.size()) return std::nullopt;
  const Readings& readings = processes_[index_of(process)];
  if (!readings.is_in_window || is_stale(readings, now)) return std::nullopt;
  return readings.has_ended ? readings.ending_bytes : readings.size_bytes;
}

uint64_t RssAccount::peak_bytes_of(ProcessId process) const {
  return window_start_ && index_of(process) < processes_.size() ? processes_[index_of(process)].peak_bytes
                                                                : 0;
}

}  // namespace memlog
