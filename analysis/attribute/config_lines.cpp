#include "attribute/config_lines.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/text_decoder.h"
#include "memlog/analysis/error.h"

namespace memlog {
namespace {

constexpr size_t max_file_bytes = size_t{1} << 20;
constexpr size_t max_quoted_bytes = 100;

/// A no-break space comes with text pasted from a page, and a byte order mark with files joined by `cat`.
constexpr std::string_view blanks[] = {" ",    "\t",       "\f",           "\v",
                                       "\x1a", "\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf"};

/// Unlike a path in a log, this one is the user's own, and may be a pipe.
std::string read_file(const std::filesystem::path& path) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  std::string bytes(max_file_bytes + 1, '\0');
  if (file) bytes.resize(std::fread(bytes.data(), 1, bytes.size(), file.get()));
  if (!file || std::ferror(file.get()) != 0) {
    throw Error(fmt::format("{}: {}", path.string(), std::generic_category().message(errno)));
  }
  if (bytes.size() > max_file_bytes) {
    throw Error(fmt::format("{}: larger than 1 MiB, the limit for rules and suppressions", path.string()));
  }
  return bytes;
}

std::string_view without_comment(std::string_view line) {
  for (size_t at = line.find('#'); at != std::string_view::npos; at = line.find('#', at + 1)) {
    const std::string_view before = line.substr(0, at);
    if (at == 0 ||
        std::ranges::any_of(blanks, [&](std::string_view blank) { return before.ends_with(blank); })) {
      return before;
    }
  }
  return line;
}

template <class OriginOfLine>
std::vector<ConfigLine> split_lines(std::string_view text, OriginOfLine origin_of) {
  std::vector<ConfigLine> lines;
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = without_blanks(without_comment(text.substr(0, end)));
    if (!line.empty()) lines.push_back({std::string(line), origin_of(number)});
    text.remove_prefix(end);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  }
  return lines;
}

}  // namespace

void ConfigLine::reject(std::string_view cause) const {
  throw Error(fmt::format("{}: {}, in '{}{}'", origin, cause, text.substr(0, max_quoted_bytes),
                          text.size() > max_quoted_bytes ? "..." : ""));
}

std::vector<ConfigLine> read_config_lines(const std::filesystem::path& path) {
  const std::string text = decoded_text(read_file(path));
  if (text.find('\0') != std::string::npos) throw Error(path.string() + ": not a text file");
  return split_lines(text, [&](size_t number) { return fmt::format("{}:{}", path.string(), number); });
}

std::vector<ConfigLine> split_config_lines(std::string_view text, const std::string& origin) {
  return split_lines(text, [&](size_t) { return origin; });
}

std::string_view without_blanks(std::string_view text) {
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : blanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

bool is_keyword(std::string_view text, std::string_view lower_case_keyword) {
  return std::ranges::equal(text, lower_case_keyword, {}, [](char c) {
    return static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  });
}

}  // namespace memlog
