// Limits on a run's memory.
#pragma once

#include "compare/comparison.h"
#include "compare/verdict.h"
#include "memlog/analysis/report.h"

namespace memlog {

/// Judges the peak, bytes allocated and allocations of the total and of every row.
Verdict judge_growth(const Comparison& comparison, double max_percent);

Verdict judge_peak(const Report& report, uint64_t max_bytes);

Verdict judge_leaked(const Report& report, uint64_t max_bytes);

/// Of a leaks view that has Report::reachability.
Verdict judge_unreachable(const Report& report, uint64_t max_bytes);

}  // namespace memlog
