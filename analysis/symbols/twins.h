// Tells functions that were folded together from the several names of one function.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/catalog.h"

namespace memlog {

/// For Symbol::twins, in order. `linker_names` are those that a module has for the code of `function`.
std::vector<std::string> twins_of(const Symbol& function, std::span<const char* const> linker_names,
                                  bool has_ada);

}  // namespace memlog
