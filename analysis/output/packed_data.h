// The names of variables and vtables that a packed log's snapshots need.
#pragma once

#include "read/log_set.h"
#include "symbols/symbolizer.h"

namespace memlog {

/// Fills EmbeddedSymbols::data, for the modules that hold pointers or that blocks point into. That takes a
/// pass, if the logs have snapshots. Throws Error.
void embed_data_symbols(LogSet& logs, const Symbolizer& symbolizer, EmbeddedSymbols& embedded);

}  // namespace memlog
