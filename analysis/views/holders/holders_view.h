// The holders view: what each root keeps alive at a snapshot, and which of them grew since an earlier one.
#pragma once

#include "views/view.h"

namespace memlog {

std::unique_ptr<ViewBuilder> make_holders_view(const ViewContext& context);

}  // namespace memlog
