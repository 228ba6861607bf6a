// The logs that `--format packed` writes.
#pragma once

#include <memory>
#include <string_view>

#include "read/source.h"

namespace memlog {

/// Whether a file that starts so is such a log, of any version, or the start of one.
bool is_packed_log(std::string_view start);

std::unique_ptr<Source> open_packed_log(InputFile file);

}  // namespace memlog
