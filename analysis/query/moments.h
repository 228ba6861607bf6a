// The moments that only the whole run can tell: `peak`, `50%` and `-10s`. They take a pass of their own.
#pragma once

#include <optional>

#include "attribute/attributor.h"
#include "read/log_set.h"

namespace memlog {

struct SettledMoments {
  Query query;  ///< With times in place of shares, and of times before the end.
  /// How many events come before the moment `peak`, if the query has it and no mark has that name.
  std::optional<uint64_t> events_to_peak{};
};

/// Reads the logs only if the query has such a moment. Throws Error.
SettledMoments settle_moments(LogSet& logs, Attributor& attributor, const Query& query);

}  // namespace memlog
