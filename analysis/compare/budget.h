// Limits on a run's memory. Each function returns a sentence for each breach.
#pragma once

#include <string>
#include <vector>

#include "compare/comparison.h"
#include "memlog/analysis/report.h"

namespace memlog {

/// Judges the peak, bytes allocated and allocations of the total and of every row.
std::vector<std::string> growth_breaches(const Comparison& comparison, double max_percent);

std::vector<std::string> peak_breaches(const Report& report, uint64_t max_bytes);

std::vector<std::string> leak_breaches(const Report& report, uint64_t max_bytes);

/// Of a leaks view that has Report::reachability.
std::vector<std::string> unreachable_breaches(const Report& report, uint64_t max_bytes);

}  // namespace memlog
