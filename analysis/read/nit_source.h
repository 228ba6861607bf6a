// Nit's text logs: `# MILLISECONDS`, `+<TAB>SIZE<TAB>TAG` and `-<TAB>SIZE<TAB>TAG`.
#pragma once

#include <memory>
#include <string_view>

#include "read/source.h"

namespace memlog {

/// How much of the start of a file reads as Nit's text.
enum class NitLikeness : uint8_t { none, some_lines, most_lines };
NitLikeness nit_likeness(std::string_view start);

std::unique_ptr<Source> open_nit_log(InputFile file);

}  // namespace memlog
