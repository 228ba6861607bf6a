// The resident view: what RSS was made of at a snapshot, and which blocks keep it high.
#pragma once

#include "views/view.h"

namespace memlog {

std::unique_ptr<ViewBuilder> make_resident_view(const ViewContext& context);

}  // namespace memlog
