// Joins a replay to the views that a query asks for, and puts their findings together.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "aggregate/memory_view.h"
#include "aggregate/view_builder.h"
#include "replay/replayer.h"

namespace memlog {

class ReportBuilder {
 public:
  /// With `follows_log`, nothing is left to a second pass. Throws Error.
  ReportBuilder(Selection& selection, bool follows_log);

  /// Throws Error.
  void feed(std::span<const Event> events);

  /// Why the query's window doesn't fit what has been fed, if it doesn't. Throws Error.
  std::optional<std::string> catch_up(const PassSummary& summary);

  /// Reports on what has been fed, after `catch_up`. Throws Error.
  Report build(const PassSummary& summary);

  /// What `build` has left for complete_rows.
  [[nodiscard]] const MemoryView::Leftovers& leftovers() const { return leftovers_; }

 private:
  void list_processes(Report& report);
  void warn_of_anomalies(Report& report) const;

  Selection& selection_;
  Replayer replayer_;
  MemoryView memory_;
  std::unique_ptr<ViewBuilder> time_view_;  ///< In the spans and cpu views.
  std::unique_ptr<ReplayListener> both_;
  MemoryView::Leftovers leftovers_;
};

}  // namespace memlog
