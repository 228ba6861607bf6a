// What the formats written for other tools share.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "output/output.h"

namespace memlog {

/// Throws Error unless the job's view is held by the format.
void require_view(const OutputJob& job, std::string_view format, bool (*is_held)(View view));

/// The stack from the first caller of its allocation wrappers outwards; all of it if there is no such caller.
std::span<const uint32_t> past_wrappers(const Report& report, const StackUsage& stack);

/// Calls `visit` with each row of the call tree and the rows that lead to it, the root first and itself last.
template <class Visitor>
void visit_span_paths(const Report& report, Visitor visit) {
  std::vector<const SpanRow*> path;
  for (const SpanRow& row : report.spans) {
    path.resize(row.depth);
    path.push_back(&row);
    visit(row, path);
  }
}

}  // namespace memlog
