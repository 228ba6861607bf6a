// The names that a file carries with it, so that it can be read without the binaries.
#pragma once

#include "symbols/symbolizer.h"

namespace memlog {

/// Those of every location, and each module's problems.
EmbeddedSymbols symbols_to_embed(const Catalog& catalog, const Symbolizer& model);

/// The same, but what the catalog has embedded already isn't looked up again.
EmbeddedSymbols with_new_symbols(const Catalog& catalog, const Symbolizer& model);

}  // namespace memlog
