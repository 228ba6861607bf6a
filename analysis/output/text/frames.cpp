// A stack, as lines of text.
#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <span>
#include <vector>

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

/// The module that runs a stack's scripts, or null.
const std::string* runtime_of(const Report& report, std::span<const uint32_t> frames) {
  bool is_past_script = false;
  for (const uint32_t index : frames) {
    const Frame& frame = report.frames[index];
    if (is_past_script && frame.language.empty() && !frame.module.empty()) return &frame.module;
    is_past_script = is_past_script || !frame.language.empty();
  }
  return nullptr;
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
  const auto main = std::find_if(next, end, [&](uint32_t frame) {
    return report.frames[frame].function == "main" && report.frames[frame].language.empty();
  });
  if (main != end) end = main + 1;

  // An interpreter has several frames of its own for each of a script's, and they would fill the list.
  const std::string* runtime = most_lines != SIZE_MAX ? runtime_of(report, {next, end}) : nullptr;
  const auto is_script = [&](uint32_t frame) { return !report.frames[frame].language.empty(); };
  const auto past_scripts =
      std::find_if(std::reverse_iterator(end), std::reverse_iterator(next), is_script).base();
  std::vector<uint32_t> shown;
  for (auto frame = next; frame != end; ++frame) {
    const std::string& module = report.frames[*frame].module;
    const bool is_runtimes = runtime != nullptr &&
                             (module == *runtime || (frame >= past_scripts && module.starts_with("libc.so")));
    if (!is_runtimes || frame - next < 2) shown.push_back(*frame);
  }

  auto run = shown.begin();
  for (size_t lines = 0; run != shown.end() && lines < most_lines; ++lines) {
    const auto run_end = std::find_if(run, shown.end(), [&](uint32_t frame) { return frame != *run; });
    write_frame(screen, report.frames[*run], static_cast<size_t>(run_end - run));
    run = run_end;
  }
  const auto left = static_cast<uint64_t>((end - next) - (run - shown.begin()));
  if (left == 0) return;
  screen.line(spaces(indent) +
              screen.dim(fmt::format("{} {}{}", screen.glyphs().ellipsis, format_count_of(left, "more frame"),
                                     run == shown.end() ? " of the runtime" : "")));
}

}  // namespace memlog
