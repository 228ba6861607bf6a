// What the formats share in telling of resident memory.
#pragma once

#include <string>

#include "memlog/analysis/report.h"

namespace memlog {

class JsonWriter;

/// Whether `pinned` and `free` are known of any process in the resident view.
bool knows_pinned(const Report& report);

/// A sentence on the process whose RSS ends furthest above its heap, if one ends far above it. Otherwise
/// empty. It holds the log's text as it is, unescaped.
std::string rss_excess(const Report& report, const Query& query);

// These write members of the object that `json` has open.
void write_json_fields(JsonWriter& json, const ResidentUsage& usage);
void write_json_fields(JsonWriter& json, const Residency& residency);

}  // namespace memlog
