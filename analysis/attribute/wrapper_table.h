// The table of wrappers, as globs.
#pragma once

#include <span>
#include <string_view>

#include "attribute/wrappers.h"

namespace memlog {

/// What a row's globs are matched against. Names have no return type and no template arguments.
enum class WrapperSubject : uint8_t {
  c_name,         ///< A name without `::`.
  cpp_name,       ///< Any name but Rust's.
  rust_name,      ///< For a trait's method, the type and the trait must both match.
  rust_method,    ///< `Trait::method`, for methods that the library supplies to the program's types too.
  inlined_file,   ///< Brief debug information (-g1) leaves the namespace out of an inlined function's name.
  source_file,    ///< Inlined or not.
  module,         ///< Every function of a module with this file name.
  module_unnamed  ///< Those that have no symbol.
};

struct WrapperRow {
  WrapperSubject subject;
  Wrapper kind;
  std::string_view globs;
  std::string_view modules = "*";  ///< For names that other programs use too: where they are wrappers.
};

/// The rows that an edition added. Of those for one subject, the first that matches decides.
std::span<const WrapperRow> wrapper_rows_of(TagEdition edition);

}  // namespace memlog
