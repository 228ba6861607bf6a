// The logs that the tracer writes.
#pragma once

#include <memory>
#include <string_view>

#include "read/source.h"

namespace memlog {

/// Whether a file that starts so is such a log, of any version, or the start of one.
bool is_trace_log(std::string_view start);

std::unique_ptr<Source> open_trace_log(InputFile file);

}  // namespace memlog
