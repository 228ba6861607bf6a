#include "output/text_width.h"

#include <utf8proc.h>

#include <algorithm>

#include "base/escape.h"

namespace memlog {
namespace {

struct Piece {
  size_t size;
  int width;
};

/// The character or colour code that `text` starts with.
Piece first_piece(std::string_view text) {
  if (text.front() == '\x1b') return {std::min(text.find('m'), text.size() - 1) + 1, 0};
  const auto [code, size] = first_character(text);
  return {std::max<size_t>(size, 1), utf8proc_charwidth(static_cast<utf8proc_int32_t>(code))};
}

std::string_view end_of(std::string_view text, int width) {
  for (int excess = width_of(text) - width; excess > 0 && !text.empty();) {
    const Piece piece = first_piece(text);
    text.remove_prefix(piece.size);
    excess -= piece.width;
  }
  return text;
}

/// Replaces the template arguments that lie `depth` brackets deep.
std::string without_arguments(std::string_view name, int depth, std::string_view ellipsis) {
  std::string result;
  int level = 0;
  for (const char c : name) {
    if (c == '>' && level > 0) --level;
    if (level < depth) result += c;
    if (c == '<' && ++level == depth) result += ellipsis;
  }
  // Brackets that don't pair up, as in `operator<`, are no template's.
  return level == 0 ? result : std::string(name);
}

}  // namespace

int width_of(std::string_view text) {
  int width = 0;
  while (!text.empty()) {
    const Piece piece = first_piece(text);
    text.remove_prefix(piece.size);
    width += piece.width;
  }
  return width;
}

std::string_view start_of(std::string_view text, int width) {
  size_t size = 0;
  while (size < text.size()) {
    const Piece piece = first_piece(text.substr(size));
    width -= piece.width;
    if (width < 0) break;
    size += piece.size;
  }
  return text.substr(0, size);
}

std::string shortened(std::string name, int width, std::string_view ellipsis) {
  for (int depth = 3; depth > 0 && width_of(name) > width; --depth) {
    std::string shorter = without_arguments(name, depth, ellipsis);
    if (width_of(shorter) < width_of(name)) name = std::move(shorter);
  }
  if (width_of(name) <= width) return name;
  const int room = width - width_of(ellipsis);
  if (room <= 0) return std::string(start_of(name, width));
  // The end of a qualified name or a path says more than its start.
  const int start_width = room * 2 / 5;
  return std::string(start_of(name, start_width)).append(ellipsis).append(end_of(name, room - start_width));
}

}  // namespace memlog
