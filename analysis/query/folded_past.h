// What a question can be told of logs whose old events have been folded.
#pragma once

#include <optional>

#include "memlog/analysis/report.h"
#include "read/log_set.h"

namespace memlog {

/// The first time at which a window can open, other than 0.
Duration detail_from(const PastOutline& past);

/// Throws the Error for a window that starts or ends at this time within the past.
[[noreturn]] void refuse_window(const PastOutline& past, Duration time, bool is_start);

/// The same for the moment of the peak.
[[noreturn]] void refuse_peak(const PastOutline& past, bool is_surely_past);

class FoldedPast {
 public:
  /// `needs_events`: the answer will be every event. Throws Error.
  FoldedPast(const std::optional<PastOutline>& past, const Query& query, bool needs_events);

  [[nodiscard]] const std::optional<PastOutline>& outline() const { return past_; }
  /// The query, whose window starts where the detail does if it needs that.
  [[nodiscard]] const Query& query() const { return query_; }
  /// For ViewContext.
  [[nodiscard]] Duration least_step() const { return covers_past_ ? past_->step : Duration{}; }

  /// Whether the process ended where the logs have no detail.
  [[nodiscard]] bool has_ended(const Process& process) const { return past_ && process.end <= past_->until; }

  /// Adds where the detail begins, and warns of what the report on `question` lacks.
  void describe(const Query& question, Report& report) const;

 private:
  std::optional<PastOutline> past_;
  Query query_;
  const char* need_ = nullptr;  ///< Why the window was narrowed, if it was.
  bool covers_past_ = false;
};

}  // namespace memlog
