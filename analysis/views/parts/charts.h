// The course of a sum of bytes and of its rows: the peak, and timelines along time and, for as long as the
// run is too short for that, along its events.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "views/parts/account.h"
#include "views/parts/rss_sum.h"
#include "views/parts/stack_charts.h"
#include "views/parts/timeline.h"

namespace memlog {

/// Throws Error if timelines of this many steps, for this many rows, are past the limits.
void check_timeline_size(Duration interval, uint64_t steps, size_t rows);

/// A sum of bytes on its way through some changes.
struct Swing {
  uint64_t held_bytes = 0;
  uint64_t high_bytes = 0;

  void add(const BlockChange& change) {
    held_bytes += change.added_bytes();
    high_bytes = std::max(high_bytes, held_bytes);
  }
};

/// Members throw Error.
class Charts {
 public:
  /// `rows` outlives the charts, and may grow. With `may_drop_rows` their timelines are given up if they cost
  /// too much, which they do only when there are very many; a second pass then draws the few that are shown.
  explicit Charts(const ViewContext& context, const std::vector<Account>* rows = nullptr,
                  bool may_drop_rows = false);

  /// Before the first event. Whoever changes one of the accounts must `touch` it.
  StackCharts& chart_stacks(const std::vector<Account>& stacks) {
    return stacks_.emplace(stacks, by_time_.step_size());
  }
  /// After `draw`, or in its place if there are no rows' timelines.
  void draw_stacks(std::span<const RowId> shown, std::span<const std::pair<uint32_t, StackUsage*>> stacks,
                   Report& report);
  void mark() {
    if (stacks_) stacks_->record_mark(rows(), held_bytes_);
  }

  void open_window(Duration now);
  void set_time(Duration now);
  void set_rss(ProcessId process, uint64_t size_bytes) { rss_.set(process, size_bytes); }

  /// Hands `apply` the changes up to each step's end, and the sum before them. It returns the sum after.
  template <class Apply>
  void follow(BlockChanges changes, Apply apply) {
    while (!changes.empty()) {
      const BlockChanges part = changes.first(std::min<uint64_t>(changes.size(), event_step_end_ - events_));
      changes = changes.subspan(part.size());
      take(part.size(), apply(part, Swing{held_bytes_, held_bytes_}));
    }
  }
  void abandon(const Block& block) { held_bytes_ -= block.bytes; }
  void take(const PastFact& fact);

  [[nodiscard]] const std::optional<Duration>& window_start() const { return window_start_; }
  [[nodiscard]] Duration now() const { return now_; }
  [[nodiscard]] uint64_t events() const { return events_; }
  [[nodiscard]] uint64_t held_bytes() const { return held_bytes_; }
  [[nodiscard]] uint64_t peak_bytes() const { return peak_bytes_; }
  [[nodiscard]] bool has_rows() const { return has_rows_; }

  /// How many steps of time there are so far.
  [[nodiscard]] uint64_t steps() const { return by_time_.steps_up_to(elapsed_ns()); }
  /// The most times that the row's timelines change so far. Only if `has_rows`.
  [[nodiscard]] size_t changes_of(RowId row) const;

  /// Sets the report's steps, the total's peak and every timeline. `shown` are the ids of the
  /// report's first rows.
  void draw(std::span<const RowId> shown, Report& report);

 private:
  [[nodiscard]] uint64_t elapsed_ns() const {
    return static_cast<uint64_t>((now_ - window_start_.value_or(now_)).count());
  }
  [[nodiscard]] std::span<const Account> rows() const {
    return rows_ != nullptr ? std::span(*rows_) : std::span<const Account>();
  }
  void take(uint64_t events, Swing swing);
  void record(Timeline& timeline);
  void fit(size_t rows);

  const std::vector<Account>* rows_;
  std::optional<Duration> window_start_;
  Duration now_{};
  uint64_t events_ = 0;
  uint64_t event_step_end_ = UINT64_MAX;
  uint64_t held_bytes_ = 0;
  uint64_t unrecorded_high_bytes_ = 0;
  uint64_t peak_bytes_ = 0;
  Duration peak_time_{};
  std::optional<Duration> witnessed_time_;  ///< See past::Witness.
  RssSum rss_;

  Timeline by_time_;
  Timeline by_events_{1};
  bool interval_is_fixed_;
  bool may_drop_rows_;
  bool has_rows_ = true;
  bool has_event_axis_;
  uint64_t rows_scanned_ = 0;
  std::optional<StackCharts> stacks_;
};

}  // namespace memlog
