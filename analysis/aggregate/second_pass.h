// What one pass can't always know, because it depends on which rows are shown.
#pragma once

#include "aggregate/memory_view.h"

namespace memlog {

/// Completes a report that MemoryView::fill has begun, reading as little of the logs as that takes: mostly
/// nothing. Throws Error.
void complete_rows(Selection& selection, const MemoryView::Leftovers& leftovers, Report& report);

}  // namespace memlog
