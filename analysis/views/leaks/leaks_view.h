// The leaks view: the heap as it would be if only the blocks that were never freed had been allocated.
#pragma once

#include "views/view.h"

namespace memlog {

/// Only the surviving blocks' symbols are looked up.
std::unique_ptr<ViewBuilder> make_leaks_view(const ViewContext& context);

}  // namespace memlog
