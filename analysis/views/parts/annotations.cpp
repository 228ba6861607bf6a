#include "views/parts/annotations.h"

#include <fmt/format.h>

#include <algorithm>

namespace memlog {
namespace {

/// A program may mark every request that it serves, and a report's memory must not follow the log's length.
constexpr size_t max_listed = 20'000;

}  // namespace

void Annotations::open_window(Duration now) {
  ended_pauses_.clear();
  unlisted_pauses_ = 0;
  for (auto& [process, pause] : open_pauses_) {
    pause.from = now;
    pause.events = 0;
  }
}

void Annotations::mark(ThreadId thread, NameId name, Instant now) {
  if (marks_.size() == max_listed) {
    ++unlisted_marks_;
    return;
  }
  const uint32_t pid = catalog_.processes[catalog_.threads[thread].process].pid;
  marks_.push_back({catalog_.names[name], now.time, pid, now.events});
}

void Annotations::set_paused(ProcessId process, bool paused, Instant now) {
  if (paused) {
    open_pauses_.try_emplace(process, Pause{now.time, now.time, catalog_.processes[process].pid, now.events});
  } else if (const auto ended = open_pauses_.extract(process)) {
    ended.mapped().to = now.time;
    if (ended_pauses_.size() < max_listed) {
      ended_pauses_.push_back(ended.mapped());
    } else {
      ++unlisted_pauses_;
    }
  }
}

void Annotations::fill(Report& report) const {
  report.marks = marks_;
  report.pauses = ended_pauses_;
  for (const auto& [process, pause] : open_pauses_) report.pauses.emplace_back(pause).to = report.to;
  std::ranges::stable_sort(report.pauses, {}, &Pause::from);

  for (const auto& [noun, unlisted] :
       {std::pair("marks", unlisted_marks_), std::pair("pauses", unlisted_pauses_)}) {
    if (unlisted == 0) continue;
    report.warnings.push_back(
        fmt::format("only the first {} of {} {} are listed; a later window shows others", max_listed,
                    max_listed + unlisted, noun));
  }
}

}  // namespace memlog
