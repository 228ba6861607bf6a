#include "output/export_support.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "views/table.h"

namespace memlog {

void require_view(const OutputJob& job, std::string_view format, bool (*is_held)(View view)) {
  if (is_held(job.query.view)) return;
  std::vector<std::string_view> names;
  for (const ViewKind& kind : view_kinds()) {
    if (is_held(kind.view)) names.push_back(kind.name);
  }
  throw Error(fmt::format("the {} format can't hold the {} view; it holds {}", format,
                          name_of(job.query.view), fmt::join(names, ", ")));
}

std::span<const uint32_t> past_wrappers(const Report& report, const StackUsage& stack) {
  size_t first = 0;
  for (size_t i = 0; i < stack.frames.size(); ++i) {
    const Frame& frame = report.frames[stack.frames[i]];
    if (frame.wrapper) {
      first = i + 1;
    } else if (!frame.function.starts_with(frame.module + "+0x")) {
      break;  // An unnamed frame would belong to a wrapper that calls it.
    }
  }
  return std::span(stack.frames).subspan(first < stack.frames.size() ? first : 0);
}

}  // namespace memlog
