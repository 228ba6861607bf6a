// Which functions allocate on behalf of their callers, and so never become tags.
#pragma once

#include <cstdint>
#include <string_view>

#include "symbols/symbolizer.h"

namespace memlog {

enum class Wrapper : uint8_t {
  none,
  allocator,  ///< The unnamed functions that it calls are part of it, wherever they are.
  library,    ///< A standard library's. The unnamed functions that it calls in its own module are part of it.
  invoker,    ///< A standard library's way to run the program's code, so nothing that it calls is part of it.
};

Wrapper wrapper_kind(const Symbol& symbol);

/// The C library and the dynamic loader.
bool is_c_runtime(std::string_view module_name);

/// The C++ library and the unwinder.
bool is_cpp_runtime(std::string_view module_name);

/// Whether the module is a replacement for malloc, all of which is a wrapper.
bool is_allocator_module(std::string_view module_name);

}  // namespace memlog
