// Writes the answers to the questions of questions.h, as the page reads them.
#pragma once

#include <ostream>

#include "output/output.h"

namespace memlog::html {

/// One JSON object that is safe inside <script>. page/data.js gives its shape.
void write_page_data(const OutputJob& job, std::ostream& out);

}  // namespace memlog::html
