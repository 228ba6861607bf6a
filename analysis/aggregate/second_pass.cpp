#include "aggregate/second_pass.h"

#include <algorithm>

#include "replay/replayer.h"

namespace memlog {
namespace {

/// Passes blocks on with their rows renumbered by their places in the report, `other` being the last.
class Folder final : public ReplayListener {
 public:
  Folder(const std::vector<RowId>& shown, size_t row_count, MemoryView& view)
      : places_(row_count, static_cast<RowId>(shown.size())), view_(view) {
    for (size_t place = 0; place < shown.size(); ++place)
      places_[index_of(shown[place])] = static_cast<RowId>(place);
  }

  [[gnu::always_inline]] void on_allocate(const Block& block) override { view_.on_allocate(folded(block)); }
  [[gnu::always_inline]] void on_free(const Block& block, ThreadId freed_by, bool temporary) override {
    view_.on_free(folded(block), freed_by, temporary);
  }
  void on_abandon(const Block& block) override { view_.on_abandon(folded(block)); }
  void on_window_open(Duration now) override { view_.on_window_open(now); }
  void on_time(Duration now) override { view_.on_time(now); }
  void on_rss(ProcessId process, uint64_t process_bytes, uint64_t total_bytes) override {
    view_.on_rss(process, process_bytes, total_bytes);
  }
  void on_process_start(ProcessId process) override { view_.on_process_start(process); }

 private:
  [[nodiscard]] Block folded(Block block) const {
    block.row = places_.at(index_of(block.row));
    return block;
  }

  std::vector<RowId> places_;
  MemoryView& view_;
};

/// Thrown to end a pass early, which a reader offers no other way to do.
struct HeardEnough {};

}  // namespace

void complete_rows(Selection& selection, const MemoryView::Leftovers& leftovers, Report& report) {
  MemoryView view(selection, MemoryView::Purpose::sums);
  const auto other_id = static_cast<RowId>(leftovers.shown.size());
  const auto other_peak_bytes = [&] {
    return std::max(report.rows.back().usage.peak_bytes, view.peak_bytes(other_id));
  };
  // A doubt goes when its stretch has been replayed, or when a higher peak has turned up in another.
  const auto has_heard_enough = [&] {
    return !leftovers.timelines && std::ranges::all_of(leftovers.doubts, [&](const OtherPeak::Doubt& doubt) {
      return doubt.end_events <= view.events_in_window() || doubt.at_most_bytes <= other_peak_bytes();
    });
  };
  if (has_heard_enough()) return;

  Folder folder(leftovers.shown, selection.row_count(), view);
  Replayer replayer(selection);
  try {
    const PassSummary summary = selection.workspace().read([&](std::span<const Event> events, double) {
      replayer.feed(events, folder);
      if (has_heard_enough() || replayer.window().is_closed()) throw HeardEnough();
    });
    replayer.catch_up(summary.duration, folder);
  } catch (const HeardEnough&) {
  }

  if (leftovers.timelines) {
    std::vector<RowId> places;
    for (size_t place = 0; place < leftovers.shown.size(); ++place)
      places.push_back(static_cast<RowId>(place));
    view.draw(places, report);
  }
  if (report.other_rows.empty()) return;
  Row& other = report.rows.back();
  other.usage.peak_bytes = other_peak_bytes();
  if (other.error) other.error->peak_bytes = view.peak_error(other_id);
}

}  // namespace memlog
