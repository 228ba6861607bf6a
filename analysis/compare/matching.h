// Decides which row of one run is which row of another.
#pragma once

#include <vector>

#include "compare/snapshot.h"

namespace memlog {

/// One side is null for a row that only the other run has.
struct Match {
  const Snapshot::Entry* before = nullptr;
  const Snapshot::Entry* after = nullptr;
  bool is_renamed = false;
};

/// Rows match by name, except that `module+0xSTART` means nothing once the module has been rebuilt: such
/// rows match the row of that module with the nearest figures. Names must be unique in each snapshot.
std::vector<Match> match_rows(const Snapshot& before, const Snapshot& after);

}  // namespace memlog
