#include "output/text_width.h"

#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "base/escape.h"
#include "base/shown_name.h"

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

/// In `caller › module+0x1a2b`, the caller says the most and the module the least.
std::string without_module(std::string_view name, std::string_view ellipsis) {
  const size_t end = module_of_unnamed(name).size();
  const size_t space = name.rfind(' ', end);
  if (end == 0 || space == std::string_view::npos) return std::string(name);
  return std::string(name.substr(0, space + 1)).append(ellipsis).append(name.substr(end));
}

/// The width of a qualified name's last part with the `::` before it, or 0.
int width_of_method(std::string_view name) {
  const size_t start = name.rfind("::");
  return start == std::string_view::npos ? 0 : width_of(name.substr(start));
}

/// Fits a name, and keeps its start, its end, and the word at `differs_at`.
std::string shortened_around(std::string_view name, size_t differs_at, int width, std::string_view ellipsis) {
  const int third = (width - 2 * width_of(ellipsis)) / 3;
  if (third < 2) return shortened(std::string(name), width, ellipsis);
  const auto is_in_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
  const auto is_in_character = [](char c) { return (static_cast<unsigned char>(c) & 0xc0) == 0x80; };
  size_t from = std::min(differs_at, name.size() - 1);
  while (from > 0 && is_in_character(name[from])) --from;
  for (int back = 0; back < third / 2 && from > 0 && is_in_word(name[from - 1]); ++back) --from;

  std::string result(start_of(name.substr(0, from), third));
  if (result.size() < from) result += ellipsis;
  const std::string_view rest = name.substr(from);
  if (width_of(result) + width_of(rest) <= width) return result.append(rest);
  result += start_of(rest, width - width_of(result) - width_of(ellipsis) - third);
  return result.append(ellipsis).append(end_of(rest, third));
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
  const auto is_narrower = [](const std::string& a, const std::string& b) {
    return width_of(a) < width_of(b);
  };
  for (int depth = 3; depth > 0 && width_of(name) > width; --depth) {
    name = std::min(name, without_arguments(name, depth, ellipsis), is_narrower);
  }
  if (width_of(name) > width) name = std::min(name, without_module(name, ellipsis), is_narrower);
  if (width_of(name) <= width) return name;
  const int room = width - width_of(ellipsis);
  if (room <= 0) return std::string(start_of(name, width));
  // The end of a qualified name or a path says more than its start.
  int start_width = room * 2 / 5;
  if (room >= 20) start_width = std::clamp(room - width_of_method(name), room / 5, start_width);
  // An offset stays whole, and its caller is shortened like any name.
  if (const size_t space = name.rfind(' '); space != std::string::npos && !module_of_unnamed(name).empty()) {
    const std::string_view caller = std::string_view(name).substr(0, name.rfind(' ', space - 1));
    const std::string_view rest = std::string_view(name).substr(caller.size());
    if (const int left = width - width_of(rest); left >= 8 && !rest.empty())
      return shortened(std::string(caller), left, ellipsis).append(rest);
  }
  return std::string(start_of(name, start_width)).append(ellipsis).append(end_of(name, room - start_width));
}

std::vector<std::string> shortened_apart(const std::vector<std::string>& names, int width,
                                         std::string_view ellipsis) {
  std::vector<std::string> results;
  results.reserve(names.size());
  std::map<std::string, std::set<std::string_view>> names_by_result;
  for (const std::string& name : names) {
    results.push_back(shortened(name, width, ellipsis));
    if (results.back() != name) names_by_result[results.back()].insert(name);
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (results[i] == names[i]) continue;
    const std::set<std::string_view>& alike = names_by_result[results[i]];
    if (alike.size() == 1) continue;
    // In order, the names that share the longest start with this one are beside it.
    const auto self = alike.find(names[i]);
    const auto shared_with = [&](std::string_view other) {
      return static_cast<size_t>(std::ranges::mismatch(*self, other).in1 - self->begin());
    };
    const size_t differs_at = std::max(self != alike.begin() ? shared_with(*std::prev(self)) : 0,
                                       std::next(self) != alike.end() ? shared_with(*std::next(self)) : 0);
    results[i] = shortened_around(names[i], differs_at, width, ellipsis);
  }
  return results;
}

}  // namespace memlog
