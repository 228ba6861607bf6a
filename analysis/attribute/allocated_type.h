// The C++ type that a block holds, read from the template arguments of the functions that allocated it.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace memlog {

/// `wrappers` are the functions below the program's own, innermost first, as Symbol::function spells them.
/// Empty if none of them tells.
std::string allocated_type(std::span<const std::string_view> wrappers);

/// What a person would call a block whose vtable is of this class: `T` for that of `make_shared<T>`.
std::string type_of_object(std::string_view class_name);

}  // namespace memlog
