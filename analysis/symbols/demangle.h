// A linker's name for a function becomes the name that its author knows.
#pragma once

#include <string_view>

#include "symbols/symbolizer.h"

namespace memlog {

/// Fills in `function`, `signature`, `rust` and `linker_name`. Pieces and copies of a function that the
/// compiler made (.cold, .isra.0) get the function's own name. Ada's names can't be told from C's by their
/// look.
Symbol demangle(std::string_view linker_name, bool may_be_ada = false);

}  // namespace memlog
