// Which of a row's stacks changed.
#pragma once

#include <vector>

#include "compare/snapshot.h"

namespace memlog {

/// Those that changed most in each figure. Either row may be null, or lack stacks.
std::vector<StackChange> stack_changes(const Snapshot::Entry* before, const Snapshot::Entry* after);

}  // namespace memlog
