// In a stripped program the largest tags are often offsets. The named function that they work for says more.
#pragma once

#include "views/parts/site_sums.h"
#include "views/view.h"

namespace memlog {

/// Sets Row::named_caller and Row::shown_name in the report's rows. What came before the window counts only
/// for rows that allocate nothing in it.
void name_callers(const SiteSums& sites, Attributor& attributor, GroupBy by, Report& report);

}  // namespace memlog
