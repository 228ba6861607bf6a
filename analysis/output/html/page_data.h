// Asks every question that the page answers, since a page can't ask any later.
#pragma once

#include <ostream>

#include "output/output.h"

namespace memlog::html {

/// Widens a query to the first that the page would ask, which saves a pass over the logs.
void ask_for_page(Query& query);

/// One JSON object that is safe inside <script>. page/data.js gives its shape.
void write_page_data(const OutputJob& job, std::ostream& out);

}  // namespace memlog::html
