// The aggregate stage: each view listens to a replay and then fills in its part of the Report.
#pragma once

#include <memory>

#include "memlog/analysis/report.h"
#include "replay/listener.h"
#include "replay/selection.h"

namespace memlog {

class ViewBuilder : public ReplayListener {
 public:
  /// Describes what has been heard so far. The report's times, processes and totals are already set.
  /// While a log is followed, more events and further calls come after it.
  virtual void fill(Report& report) = 0;
};

/// Fills Report::spans and Report::span_cost.
std::unique_ptr<ViewBuilder> make_spans_builder(Selection& selection);
/// Fills Report::cpu.
std::unique_ptr<ViewBuilder> make_cpu_builder(Selection& selection);

}  // namespace memlog
