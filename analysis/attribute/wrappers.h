// Which functions allocate on behalf of their callers, and so never become tags.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "memlog/analysis/query.h"
#include "symbols/symbolizer.h"

namespace memlog {

enum class Wrapper : uint8_t {
  none,
  allocator,  ///< The unnamed functions that it calls are part of it, wherever they are.
  library,    ///< A standard library's. The unnamed functions that it calls in its own module are part of it.
  invoker,    ///< A standard library's way to run the program's code, so nothing that it calls is part of it.
};

/// Looks functions up in wrapper_table.h.
class Wrappers {
 public:
  explicit Wrappers(TagEdition edition);
  ~Wrappers();

  /// `module_name` is that of the file which holds the function.
  Wrapper kind_of(const Symbol& symbol, std::string_view module_name);

 private:
  class Edition;
  std::unique_ptr<Edition> first_;
  std::unique_ptr<Edition> second_;  ///< Null for the first edition.
};

/// The C library and the dynamic loader.
bool is_c_runtime(std::string_view module_name);

/// Whether it is what runs before `main` or a thread's function, and so is on every stack.
bool is_start_function(std::string_view function, bool in_c_runtime);

/// The C++ library and the unwinder.
bool is_cpp_runtime(std::string_view module_name);

/// Whether the module is a replacement for malloc, all of which is a wrapper.
bool is_allocator_module(std::string_view module_name);

}  // namespace memlog
