// A linker's name for a C, C++ or Rust function becomes the name that its author knows.
#pragma once

#include <string_view>

#include "symbols/symbolizer.h"

namespace memlog {

/// Fills in `function`, `signature` and `rust`. Pieces and copies of a function that the compiler made
/// (.cold, .isra.0) get the function's own name.
Symbol demangle(std::string_view linker_name);

}  // namespace memlog
