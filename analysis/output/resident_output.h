// What the formats share in telling of resident memory.
#pragma once

#include "memlog/analysis/report.h"

namespace memlog {

class JsonWriter;

/// Whether `pinned` and `free` are known of any process in the resident view.
bool knows_pinned(const Report& report);

// These write members of the object that `json` has open.
void write_json_fields(JsonWriter& json, const ResidentUsage& usage);
void write_json_fields(JsonWriter& json, const Residency& residency);

}  // namespace memlog
