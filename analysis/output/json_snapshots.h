// The JSON report's fields for what snapshots tell.
#pragma once

#include "memlog/analysis/report.h"
#include "output/json_writer.h"

namespace memlog {

// Each writes fields into an open object, if the report has them.

/// The list of snapshots, and what the report says of the heap as a whole.
void write_snapshot_fields(JsonWriter& json, const Report& report);
/// For a row, a stack or the total.
void write_snapshot_fields(JsonWriter& json, const Report& report, const Usage& usage);
void write_holder_fields(JsonWriter& json, const HolderDetail& holder);

}  // namespace memlog
