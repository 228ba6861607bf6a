#include "output/export_support.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "views/table.h"

namespace memlog {

void require_view(const OutputJob& job, std::string_view format, std::initializer_list<View> views) {
  if (std::ranges::find(views, job.query.view) != views.end()) return;
  std::vector<std::string_view> names;
  for (const View view : views) names.push_back(name_of(view));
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
