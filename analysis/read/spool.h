// Input that can't be read in place, more than once, is first copied to a temporary file.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "read/input_file.h"

namespace memlog {

/// How much of a file's start decides what kind it is.
inline constexpr size_t sniffed_bytes = 4096;

/// Copies all that comes through a pipe. `check_start` sees the first bytes, and may throw to end the copy.
InputFile spool_pipe(const std::filesystem::path& path,
                     const std::function<void(std::string_view)>& check_start);

/// The file itself, or a converted copy if it is in UTF-16 or its lines end in a bare carriage return.
InputFile as_plain_text(InputFile file);

}  // namespace memlog
