// What a report says of its snapshots, whatever the view.
#pragma once

#include "views/parts/snapshot_choice.h"
#include "views/view.h"

namespace memlog {

SnapshotEntry entry_of(const SnapshotChoice::Known& known, const ProcessInfo& process);

/// Fills Report::snapshots and Report::snapshot_notes, after the view. Throws Error if Query::at names no
/// snapshot of a run that is over.
void list_snapshots(const ViewContext& context, Report& report);

}  // namespace memlog
