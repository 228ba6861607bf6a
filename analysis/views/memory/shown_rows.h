// What one pass can't know, because it depends on which rows are shown: the peak of `other`, which is not the
// sum of its rows' peaks, and with very many rows the timelines.
#pragma once

#include <memory>

#include "views/memory/leaders.h"
#include "views/parts/usage.h"

namespace memlog {

/// What the first pass has left to do.
struct Leftovers {
  const Ranking& ranking;
  bool timelines;
  LatePeak late_peak;
};

/// Hears the run again, with a row for each of those shown and one for the rest. `index` is the first pass's.
std::unique_ptr<Sequel> make_shown_rows(const ViewContext& context, RowIndex index, const Leftovers& left,
                                        Report& report);

}  // namespace memlog
