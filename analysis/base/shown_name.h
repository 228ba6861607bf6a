// How a row's name is spelled for people, where that differs from what scripts are given.
#pragma once

#include <string>
#include <string_view>

namespace memlog {

/// Between a function without a symbol and its named caller: `sqlite3BtreeInsert › +0xb77d0`.
inline constexpr std::string_view caller_separator = " › ";
/// Between the names of functions that have the same code.
inline constexpr std::string_view twin_separator = " | ";

/// Of a Row, a CpuRow or a Change.
template <class Named>
const std::string& shown_name_of(const Named& row) {
  return row.shown_name.empty() ? row.name : row.shown_name;
}

/// The module of a name like `module+0x1a2b`, and otherwise nothing.
inline std::string_view module_of_unnamed(std::string_view name) {
  const size_t plus = name.rfind("+0x");
  if (plus == std::string_view::npos) return {};
  const bool is_offset = name.find_first_not_of("0123456789abcdef", plus + 3) == std::string_view::npos;
  return is_offset ? name.substr(0, plus) : std::string_view{};
}

}  // namespace memlog
