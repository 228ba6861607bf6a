#include "base/escape.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <cstdint>

namespace memlog {
namespace {

/// Copies `text`, but lets `replace(code, out)` write a character in its own way by returning true.
template <typename Replace>
std::string rewritten(std::string_view text, Replace replace) {
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const auto [code, size] = first_character(text);
    if (size == 0) {
      out += fmt::format("\\x{:02x}", static_cast<uint8_t>(text.front()));
    } else if (!replace(code, out)) {
      out += text.substr(0, size);
    }
    text.remove_prefix(size == 0 ? 1 : size);
  }
  return out;
}

std::string spelled_out(char32_t code) {
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  const auto number = static_cast<uint32_t>(code);
  if (code < 0x80) return fmt::format("\\x{:02x}", number);
  return code < 0x10000 ? fmt::format("\\u{:04x}", number) : fmt::format("\\U{:08x}", number);
}

bool is_control(char32_t code) {
  const bool moves_text = code == 0x61c || code == 0x200e || code == 0x200f ||
                          (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const bool banned_in_xml = code == 0xfffe || code == 0xffff;
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || moves_text || banned_in_xml;
}

std::string with_controls_spelled_out(std::string_view text, char32_t largest_kept) {
  return rewritten(text, [=](char32_t code, std::string& out) {
    if (code <= largest_kept && !is_control(code)) return false;
    out += spelled_out(code);
    return true;
  });
}

/// More backticks than `text` has in a row.
std::string fence_for(std::string_view text, size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

constexpr char32_t largest_code = 0x10ffff;

}  // namespace

Utf8Character first_character(std::string_view text) {
  utf8proc_int32_t code = 0;
  const utf8proc_ssize_t size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  if (size <= 0) return {};
  return {static_cast<char32_t>(code), static_cast<size_t>(size)};
}

std::string valid_utf8(std::string_view text) {
  return rewritten(text, [](char32_t, std::string&) { return false; });
}

std::string printable(std::string_view text) { return with_controls_spelled_out(text, largest_code); }

std::string printable_ascii(std::string_view text) { return with_controls_spelled_out(text, 0x7f); }

std::string json_string(std::string_view text) {
  const auto replace = [](char32_t code, std::string& out) {
    const bool opens_markup = (code == '/' || code == '!') && out.ends_with('<');
    if (code == '"' || code == '\\') {
      out += '\\';
      out += static_cast<char>(code);
    } else if (is_control(code) || opens_markup) {
      out += fmt::format("\\u{:04x}", static_cast<uint32_t>(code));
    } else {
      return false;
    }
    return true;
  };
  return '"' + rewritten(valid_utf8(text), replace) + '"';
}

std::string xml_text(std::string_view text) {
  return rewritten(printable(text), [](char32_t code, std::string& out) {
    switch (code) {
      case '&': out += "&amp;"; return true;
      case '<': out += "&lt;"; return true;
      case '>': out += "&gt;"; return true;
      case '"': out += "&quot;"; return true;
      case '\'': out += "&#39;"; return true;
      default: return false;
    }
  });
}

std::string markdown_text(std::string_view text) {
  return rewritten(printable(text), [](char32_t code, std::string& out) {
    // GitHub finds mentions, issues and addresses after it has undone escapes, but not across a comment.
    if (out.ends_with('@') || out.ends_with('#') || (code == '/' && out.ends_with(':')) ||
        (code == '.' && out.ends_with("www")))
      out += "<!---->";
    if (code < 0x80 &&
        std::string_view("\\`*_[]<>|~&$#").find(static_cast<char>(code)) != std::string_view::npos)
      out += '\\';
    return false;
  });
}

std::string markdown_code(std::string_view text) {
  const std::string line = printable(text);
  if (line.empty()) return line;
  const std::string fence = fence_for(line, 1);
  const bool is_padded = fence.size() > 1 || (line.starts_with(' ') && line.ends_with(' '));
  return fmt::format("{0}{1}{2}{1}{0}", fence, is_padded ? " " : "", line);
}

std::string markdown_cell_code(std::string_view text) {
  return rewritten(markdown_code(text), [](char32_t code, std::string& out) {
    if (code == '|') out += '\\';
    return false;
  });
}

std::string markdown_block(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += printable(line) + '\n';
  return fmt::format("{0}text\n{1}{0}", fence_for(text, 3), text);
}

std::string csv_field(std::string_view text) {
  std::string field = printable(text);
  const size_t first = field.find_first_not_of(' ');
  if (first != std::string::npos && field.find_first_of("=+-@", first) == first) field.insert(0, 1, '\'');
  // Spreadsheets in many locales split on semicolons.
  if (field.find_first_of(",;\"") == std::string::npos) return field;
  std::string quoted = "\"";
  for (const char c : field) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

}  // namespace memlog
