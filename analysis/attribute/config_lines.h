// The lines of a rules or suppressions file, however its editor saved them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace memlog {

struct ConfigLine {
  std::string text;    ///< Without its comment or the blanks around it.
  std::string origin;  ///< For messages: `FILE:LINE`.

  /// Throws an Error that gives the origin, the cause and the line.
  [[noreturn]] void reject(std::string_view cause) const;
};

/// The lines that say something. A `#` starts a comment at the start of a line or after a blank. Throws
/// Error.
std::vector<ConfigLine> read_config_lines(const std::filesystem::path& path);

/// The same for text that is already at hand, such as a flag's value. Every line has the one origin.
std::vector<ConfigLine> split_config_lines(std::string_view text, const std::string& origin);

std::string_view without_blanks(std::string_view text);

/// Keywords may be typed in any letter case.
bool is_keyword(std::string_view text, std::string_view lower_case_keyword);

}  // namespace memlog
