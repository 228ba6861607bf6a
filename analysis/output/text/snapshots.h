// The parts of the text report that come from snapshots.
#pragma once

#include "output/text/screen.h"

namespace memlog {

/// `snapshot 3 (USR1) at 2.31 s`, or `the snapshot at exit`.
std::string snapshot_text(const Screen& screen, const SnapshotEntry& entry);

/// The line of the summary that says which snapshots are shown, and which others there are.
void write_snapshot_line(Screen& screen, const Report& report);
void write_snapshot_notes(Screen& screen, const Report& report);

/// The whole leaks view, if Report::reachability is set.
void write_lost(Screen& screen, const OutputJob& job);
void write_holders(Screen& screen, const OutputJob& job);

}  // namespace memlog
