// Writes a Comparison as the page reads it. page/data.js gives its shape.
#pragma once

#include "compare/comparison.h"
#include "compare/verdict.h"
#include "output/html/string_table.h"
#include "output/json_writer.h"

namespace memlog::html {

/// Writes members of the object that `json` has open.
void write_comparison(JsonWriter& json, StringTable& strings, const Comparison& comparison,
                      const std::vector<Verdict>& verdicts);

}  // namespace memlog::html
