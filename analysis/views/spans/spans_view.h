// The spans view: calls summed into a call tree.
#pragma once

#include "views/view.h"

namespace memlog {

/// Fills Report::spans and Report::span_cost.
std::unique_ptr<ViewBuilder> make_spans_view(const ViewContext& context);

}  // namespace memlog
