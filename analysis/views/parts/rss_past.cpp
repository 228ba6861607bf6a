// What a folded past keeps of an RssAccount, besides readings.
#include <algorithm>

#include "replay/past_fact.h"
#include "views/parts/rss_account.h"

namespace memlog {

void RssAccount::describe_past(Duration now, const std::function<void(const PastFact&)>& sink) const {
  for (size_t index = 0; index < processes_.size(); ++index) {
    const Readings& readings = processes_[index];
    if (readings.peak_bytes == 0) continue;
    sink({.what = past::RssOfProcess{readings.peak_bytes, readings.others_share_bytes},
          .block = {.process = static_cast<ProcessId>(index)}});
  }
  Report report;
  report.to = now;
  report.duration = Duration::max();
  describe_run(report);
  for (const Stretch& stretch : report.rss_unknown) sink({past::RssUnknown{stretch.from, stretch.to}});
  sink({past::RssOfRun{peak_bytes_, report.peak_rss_is_partial, peak_pss_bytes_, pss_round_,
                       round_pss_bytes_}});
}

void RssAccount::take_past(const PastFact& fact, bool has_all_processes) {
  if (const auto* own = fact.as<past::RssOfProcess>()) {
    Readings& readings = readings_of(fact.block.process);
    readings.others_share_bytes = own->others_share_bytes;
    if (!window_start_) return;
    readings.peak_bytes = std::max(readings.peak_bytes, own->peak_bytes);
    peak_bytes_ = std::max(peak_bytes_, own->peak_bytes);
  } else if (const auto* unknown = fact.as<past::RssUnknown>(); unknown != nullptr && window_start_) {
    add_unknown({unknown->from, unknown->to});
  } else if (const auto* run = fact.as<past::RssOfRun>()) {
    pss_round_ = run->pss_round;
    round_pss_bytes_ = has_all_processes ? run->round_pss_bytes : 0;
    if (!window_start_) return;
    const bool has_several =
        std::ranges::count_if(processes_, [](const Readings& any) { return any.peak_bytes != 0; }) > 1;
    is_peak_partial_ |= run->is_partial != 0 || (!has_all_processes && has_several);
    lacks_pss_ = !has_all_processes;
    if (!has_all_processes) return;
    peak_bytes_ = std::max(peak_bytes_, run->peak_bytes);
    peak_pss_bytes_ = run->peak_pss_bytes;
  }
}

}  // namespace memlog
