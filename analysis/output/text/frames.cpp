// A stack, as lines of text.
#include <fmt/format.h>

#include <algorithm>

#include "base/units.h"
#include "output/text/sections.h"
#include "output/text_width.h"
#include "views/table.h"

namespace memlog {
namespace {

constexpr int indent = 4;

bool is_unnamed(const Frame& frame) { return frame.function.starts_with(frame.module + "+0x"); }

/// Folders are left out when the line has no room for them.
std::string place_of(const Screen& screen, const Frame& frame, int room) {
  if (frame.file.empty()) return is_unnamed(frame) ? "" : screen.safe(frame.module);
  std::string place =
      screen.safe(frame.line == 0 ? frame.file : fmt::format("{}:{}", frame.file, frame.line));
  if (width_of(place) > room) place.erase(0, place.rfind('/') + 1);
  return place;
}

void write_frame(Screen& screen, const Frame& frame, size_t repeats) {
  const int room = screen.columns() - indent;
  const std::string times =
      repeats > 1 ? fmt::format(" {}{}", screen.glyphs().times, format_count(repeats)) : "";
  const std::string place = place_of(screen, frame, room / 2 - 2) + times + (frame.folded ? " (folded)" : "");
  const std::string function = screen.fitted(frame.function, std::max(room - 2 - width_of(place), room / 3));
  screen.line(spaces(indent) + (frame.wrapper ? screen.dim(function) : function) + "  " + screen.dim(place));
}

}  // namespace

void write_frames(Screen& screen, const Report& report, const StackUsage& stack, const Query& query) {
  // The leaks view lists a stack for each row unasked, so it keeps them short.
  const size_t most_lines = query.top == 0U                                             ? SIZE_MAX
                            : shows_survivors(report.view) && query.stacks_per_row == 1 ? 4
                                                                                        : 16;
  auto next = stack.frames.begin();
  auto end = stack.frames.end();
  if (next == end) return screen.line(spaces(indent) + screen.dim("no stack was recorded"));

  // Of the wrappers only the one that the program called matters, and nothing above main does.
  for (auto frame = next; frame != end && !shows_samples(report.view); ++frame) {
    if (report.frames[*frame].wrapper) {
      next = frame;
    } else if (!is_unnamed(report.frames[*frame])) {
      break;
    }
  }
  const auto main =
      std::find_if(next, end, [&](uint32_t frame) { return report.frames[frame].function == "main"; });
  if (main != end) end = main + 1;

  for (size_t lines = 0; next != end && lines < most_lines; ++lines) {
    const auto run_end = std::find_if(next, end, [&](uint32_t frame) { return frame != *next; });
    write_frame(screen, report.frames[*next], static_cast<size_t>(run_end - next));
    next = run_end;
  }
  if (next == end) return;
  screen.line(spaces(indent) +
              screen.dim(fmt::format("{} {}", screen.glyphs().ellipsis,
                                     format_count_of(static_cast<uint64_t>(end - next), "more frame"))));
}

}  // namespace memlog
