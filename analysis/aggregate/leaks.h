// The leaks view: the heap as it would be if only the blocks that were never freed had been allocated.
#pragma once

#include "memlog/analysis/report.h"
#include "replay/replayer.h"

namespace memlog {

/// Replaces the total, the rows and the sizes of a report on the heap. Only the surviving blocks' symbols are
/// looked up. Throws Error.
void fill_leaks(Selection& selection, Replayer& replayer, Report& report);

}  // namespace memlog
