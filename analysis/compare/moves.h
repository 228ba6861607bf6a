// Finds the code that was renamed or moved between two runs, by figures that agree.
#pragma once

#include <vector>

#include "compare/matching.h"

namespace memlog {

/// Joins a row that went with one that came.
void match_renamed(std::vector<Match>& matches, NoiseFloor noise);

/// Rematches rows by line, of which an edit further up gives one another's names.
void match_shifted_lines(std::vector<Match>& matches);

/// Sets Change::took_from where a new row has what another lost, or a row gained what one that went had.
void mark_transfers(std::vector<Change>& changes, NoiseFloor noise);

}  // namespace memlog
