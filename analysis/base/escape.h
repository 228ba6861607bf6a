// Keeps text from a log as text, wherever it is written. Names may hold any bytes: each function here
// returns valid UTF-8, with `\xNN` for each byte that isn't, so that different names stay different.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace memlog {

/// The character that `text` starts with, or a `size` of 0 if it is malformed.
struct Utf8Character {
  char32_t code = 0;
  size_t size = 0;
};
Utf8Character first_character(std::string_view text);

std::string valid_utf8(std::string_view text);

/// One line with no control or text-direction characters: `\n`, `\t`, `\x1b` and `\u202e` are spelled out.
std::string printable(std::string_view text);

/// printable(), with everything outside ASCII spelled out too.
std::string printable_ascii(std::string_view text);

/// A JSON string, quotes included. It holds no `</`, `<!`, U+2028 or U+2029, so it is safe inside <script>.
std::string json_string(std::string_view text);

/// For XML or HTML, as content or as a quoted attribute.
std::string xml_text(std::string_view text);

/// Markdown that shows `text` as it is, on one line, in a table too. It mentions no person and no issue.
std::string markdown_text(std::string_view text);
/// The same as a code span. In a table, use markdown_cell_code.
std::string markdown_code(std::string_view text);
std::string markdown_cell_code(std::string_view text);
/// A fenced block of code.
std::string markdown_block(const std::vector<std::string>& lines);

/// One line of an RFC 4180 field. What a spreadsheet would take for a formula gets a leading apostrophe.
std::string csv_field(std::string_view text);

}  // namespace memlog
