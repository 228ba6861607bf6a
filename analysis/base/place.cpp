#include "base/place.h"

#include <fmt/format.h>

#include <algorithm>

namespace memlog {
namespace {

std::string line_of(const Frame& frame) {
  return fmt::format("{}:{}", frame.file.substr(frame.file.rfind('/') + 1), frame.line);
}

std::string with_line(const Frame& frame) {
  return frame.line == 0 ? frame.function : fmt::format("{} ({})", frame.function, line_of(frame));
}

}  // namespace

Place::Place(std::span<const Frame> frames, const StackUsage& stack) {
  const auto is_plain = [&](uint32_t index) { return !frames[index].wrapper; };
  const auto is_own = [&](uint32_t index) { return frames[index].own && is_plain(index); };
  const auto end = stack.frames.end();
  const auto own = std::ranges::find_if(stack.frames, is_own);
  if (const auto chosen = own != end ? own : std::ranges::find_if(stack.frames, is_plain); chosen != end)
    frame = &frames[*chosen];
  if (own == end || frame->function == "main") return;
  if (const auto next = std::find_if(own + 1, end, is_own); next != end) caller = &frames[*next];
}

std::string Place::line() const {
  return frame == nullptr ? "" : frame->line == 0 ? frame->function : line_of(*frame);
}

std::string Place::clause(std::string_view subject) const {
  if (frame == nullptr) return "";
  std::string text = frame->function != subject ? ", in " + with_line(*frame)
                     : frame->line != 0         ? ", at " + line_of(*frame)
                                                : "";
  if (caller != nullptr) text += ", called from " + with_line(*caller);
  return text;
}

void Place::locate(Finding& finding) const {
  if (frame == nullptr || frame->line == 0) return;
  finding.file = frame->file;
  finding.line = frame->line;
}

}  // namespace memlog
