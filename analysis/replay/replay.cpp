#include "replay/replay.h"

#include "memlog/analysis.h"
#include "replay/replayer.h"

namespace memlog {

PassSummary replay(Selection& selection, ReplayListener& listener) {
  Replayer replayer(selection);
  PassSummary summary = selection.workspace().read(
      [&](std::span<const Event> events, double /*fraction_read*/) { replayer.feed(events, listener); });
  replayer.catch_up(summary.duration, listener);
  if (const auto complaint = replayer.window().complaint(summary.duration)) throw Error(*complaint);
  return summary;
}

}  // namespace memlog
