// How a row's name is spelled for people, where that differs from what scripts are given.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/names.h"

namespace memlog {

/// Between a function without a symbol and its named caller: `sqlite3BtreeInsert › +0xb77d0`.
inline constexpr std::string_view caller_separator = " › ";
/// Between the names of functions that have the same code.
inline constexpr std::string_view twin_separator = " | ";

/// How the advice on getting missing names and lines starts.
inline constexpr std::string_view lack_of_symbols_opening = "some functions in";

/// What a row is, to a person.
constexpr std::string_view noun_of(GroupBy by) { return by == GroupBy::own ? "own function" : name_of(by); }

/// Of a Row, a CpuRow or a Change.
template <class Named>
const std::string& shown_name_of(const Named& row) {
  return row.shown_name.empty() ? row.name : row.shown_name;
}

/// The functions that share a row. Nearly always that is just the one.
inline std::vector<std::string_view> twin_names_in(std::string_view row) {
  std::vector<std::string_view> names;
  for (size_t end = 0; (end = row.find(twin_separator)) != std::string_view::npos;) {
    names.push_back(row.substr(0, end));
    row.remove_prefix(end + twin_separator.size());
  }
  names.push_back(row);
  return names;
}

/// The module of a name like `module+0x1a2b`, and otherwise nothing.
inline std::string_view module_of_unnamed(std::string_view name) {
  const size_t plus = name.rfind("+0x");
  if (plus == std::string_view::npos) return {};
  const bool is_offset = name.find_first_not_of("0123456789abcdef", plus + 3) == std::string_view::npos;
  return is_offset ? name.substr(0, plus) : std::string_view{};
}

}  // namespace memlog
