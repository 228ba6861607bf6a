// The replay stage, for formats that stream a run instead of printing its Report:
//
//   Selection selection(job.analysis.workspace(), job.query);
//   replay(selection, listener);
#pragma once

#include "replay/listener.h"
#include "replay/selection.h"

namespace memlog {

/// One pass over the logs. In the spans and cpu views blocks have no rows, which saves looking up their
/// symbols. The leaks view replays as the heap view does. Throws Error.
PassSummary replay(Selection& selection, ReplayListener& listener);

}  // namespace memlog
