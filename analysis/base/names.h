// How flags and reports spell each enumeration, in the order of its enumerators. Views are in views/table.h.
#pragma once

#include <array>
#include <string_view>

#include "memlog/analysis/report.h"

namespace memlog {

inline constexpr std::array<std::string_view, 9> group_names{"tag",    "function", "line", "type", "module",
                                                             "thread", "process",  "size", "own"};
inline constexpr std::array<std::string_view, 8> sort_names{"peak", "at-peak", "allocated", "count",
                                                            "live", "growth",  "temporary", "churn"};
inline constexpr std::array<std::string_view, 4> ending_names{"unknown", "exit", "exec", "detached"};
inline constexpr std::array<std::string_view, 7> root_kind_names{
    "global", "module_data", "stack", "thread_locals", "mapping", "unknown_blocks", "shared"};
inline constexpr std::array<std::string_view, 5> finding_names{"growing", "unreachable", "retained",
                                                               "fragmentation", "churn"};

constexpr std::string_view name_of(RootKind kind) { return root_kind_names[static_cast<size_t>(kind)]; }
constexpr std::string_view name_of(Finding::Kind kind) { return finding_names[static_cast<size_t>(kind)]; }
constexpr std::string_view name_of(GroupBy by) { return group_names[static_cast<size_t>(by)]; }
constexpr std::string_view name_of(SortBy sort) { return sort_names[static_cast<size_t>(sort)]; }
constexpr std::string_view name_of(Ending ending) { return ending_names[static_cast<size_t>(ending)]; }

}  // namespace memlog
