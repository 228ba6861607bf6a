// The C++ type that a block holds, read from the template arguments of the functions that allocated it.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace memlog {

/// `wrappers` are the functions below the program's own, innermost first, as Symbol::function spells them.
/// Empty if none of them tells.
std::string allocated_type(std::span<const std::string_view> wrappers);

}  // namespace memlog
