// Looking over the modules that the loader brings in, for functions to hook and for heaps that can't be seen.
#pragma once

#include <cstddef>

namespace memlog {

/// Once, when the tracer has started.
void look_over_first_modules();

/// The loader callocs its record of a module before it maps the module, and a table of versions when all of a
/// dlopen's modules are mapped and none is relocated. So its callocs are the cues, for the C library's own
/// loading and unloading too. dlopen can't be wrapped: its caller's RUNPATH decides where it searches.
void on_loaders_calloc(size_t item_bytes);

}  // namespace memlog
