#include "output/text/screen.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/escape.h"
#include "base/shown_name.h"
#include "output/text_width.h"

namespace memlog {
namespace {

constexpr std::string_view plain_style = "\x1b[0m";

// clang-format off
constexpr Glyphs unicode_glyphs{
    {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
    "░", "━", "■", "…", "·", "→", "±", "×", "≥",
    "│", "┤", "└", "─", "┬", "╍",
    "├ ", "└ "};
constexpr Glyphs ascii_glyphs{
    {" ", "_", ".", ".", "-", "-", "=", "=", "#"},
    ":", "=", "#", "...", "|", "->", "+-", "x", ">=",
    "|", "+", "+", "-", "+", "~",
    "|-", "`-"};
// clang-format on

}  // namespace

const Glyphs& Screen::glyphs() const { return terminal_.unicode ? unicode_glyphs : ascii_glyphs; }

std::string Screen::safe(std::string_view text) const {
  if (terminal_.unicode) return printable(text);
  const size_t at = text.find(caller_separator);
  if (at == std::string_view::npos) return printable_ascii(text);
  return printable_ascii(text.substr(0, at)) + " > " +
         printable_ascii(text.substr(at + caller_separator.size()));
}

std::string Screen::fitted(std::string_view name, int width) const {
  return shortened(safe(name), width, glyphs().ellipsis);
}

std::string Screen::styled(std::string_view code, std::string_view text) const {
  if (!terminal_.colour || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}{}", code, text, plain_style);
}

std::string Screen::coloured(Colour colour, std::string_view text) const {
  return styled(fmt::format("38;5;{}", colour.terminal), text);
}

std::string Screen::swatch(Colour colour) const {
  return terminal_.colour ? coloured(colour, glyphs().swatch) + ' ' : "";
}

void Screen::line(std::string_view text) {
  if (std::exchange(gap_wanted_, false)) out_ << '\n';
  while (text.ends_with(' ')) text.remove_suffix(1);
  if (width_of(text) <= columns()) {
    out_ << text << '\n';
    return;
  }
  out_ << start_of(text, columns() - width_of(glyphs().ellipsis)) << glyphs().ellipsis
       << (terminal_.colour ? plain_style : "") << '\n';
}

int Screen::indent_after(std::string_view label) const {
  const int width = width_of(label);
  return width * 3 <= columns() ? width : 2;
}

void Screen::paragraph(std::string_view label, std::string_view text) {
  const int indent = indent_after(label);
  std::string lead(label);
  do {
    std::string_view piece = start_of(text, columns() - width_of(lead));
    if (piece.size() < text.size()) {
      const size_t space = text.rfind(' ', piece.size());
      const bool more_room_below = width_of(lead) > indent;
      if (space != std::string_view::npos) {
        piece = text.substr(0, space);
      } else if (more_room_below) {
        piece = {};
      }
    }
    line(lead + std::string(piece));
    text.remove_prefix(piece.size());
    while (text.starts_with(' ')) text.remove_prefix(1);
    lead = spaces(indent);
  } while (!text.empty());
}

void Screen::footnote(std::string_view text) {
  if (!footnotes_.emplace(text).second) return;
  gap();
  paragraph("", text);
}

void Screen::list(std::string_view label, const std::vector<std::string>& items) {
  const std::string separator = dim(fmt::format(" {} ", glyphs().dot));
  std::string lead(label);
  std::string text;
  for (const std::string& item : items) {
    if (!text.empty() && width_of(lead + text + separator + item) > columns()) {
      paragraph(lead, std::exchange(text, ""));
      lead = spaces(indent_after(label));
    }
    text += text.empty() ? item : separator + item;
  }
  if (!text.empty()) paragraph(lead, text);
}

std::string spaces(int count) { return repeated(" ", count); }

std::string repeated(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

std::string padded_right(std::string_view text, int width) {
  return std::string(text) + spaces(width - width_of(text));
}

std::string padded_left(std::string_view text, int width) {
  return spaces(width - width_of(text)).append(text);
}

}  // namespace memlog
