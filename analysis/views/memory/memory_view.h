// The heap, mapped and pools views: every row's figures, exact to the event.
#pragma once

#include "views/view.h"

namespace memlog {

/// Throws Error.
std::unique_ptr<ViewBuilder> make_memory_view(const ViewContext& context);

}  // namespace memlog
