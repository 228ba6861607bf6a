#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string>
#include <string_view>

#include "output/output.h"
#include "text/quantities.h"

namespace memlog {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// With no locale set at all, as in most containers, the terminal is nearly always a UTF-8 one.
bool locale_is_utf8() {
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    std::string locale(variable(name));
    if (locale.empty()) continue;
    std::ranges::transform(locale, locale.begin(), text::to_lower);
    return locale.find("utf-8") != std::string::npos || locale.find("utf8") != std::string::npos;
  }
  return true;
}

}  // namespace

Terminal detect_terminal(int descriptor) {
  constexpr int fewest_columns = 20;
  constexpr int most_columns = 1000;
  Terminal terminal;
  terminal.unicode = locale_is_utf8();
  if (isatty(descriptor) != 0) {
    winsize size{};
    const bool has_size = ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    terminal.columns = has_size ? size.ws_col : 80;
    terminal.lines = size.ws_row;
    terminal.colour = variable("NO_COLOR").empty() && variable("TERM") != "dumb";
  }
  const std::string_view columns = text::trimmed(variable("COLUMNS"));
  int wanted = 0;
  const char* end = std::from_chars(columns.begin(), columns.end(), wanted).ptr;
  if (end == columns.end() && wanted > 0) terminal.columns = wanted;
  terminal.columns = std::clamp(terminal.columns, fewest_columns, most_columns);
  return terminal;
}

}  // namespace memlog
