// The cpu view: in how many samples each name was running, and in how many it was anywhere on the stack.
#pragma once

#include "views/view.h"

namespace memlog {

/// Fills Report::cpu. Throws Error.
std::unique_ptr<ViewBuilder> make_cpu_view(const ViewContext& context);

}  // namespace memlog
