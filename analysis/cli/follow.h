// --follow.
#pragma once

#include "cli/destination.h"
#include "cli/gate.h"
#include "cli/options.h"

namespace memlog::cli {

/// Waits for the logs to appear, then returns when their run has ended or the user has pressed `q`.
/// Meanwhile a text report on stdout is redrawn, or appended if that is no terminal. Throws Error.
void follow(const Options& options, const Gate& gate, Destination& destination);

}  // namespace memlog::cli
