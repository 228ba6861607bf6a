// Fitting text into columns. The text must be printable(), apart from colour codes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace memlog {

/// Wide characters take two columns; combining marks and colour codes take none.
int width_of(std::string_view text);

/// The longest start of `text` that fits.
std::string_view start_of(std::string_view text, int width);

/// Fits a name by dropping template arguments, innermost first, and then its middle.
std::string shortened(std::string name, int width, std::string_view ellipsis);

/// The same for names that are shown together. Those that would come out alike keep the part where they
/// differ.
std::vector<std::string> shortened_apart(const std::vector<std::string>& names, int width,
                                         std::string_view ellipsis);

}  // namespace memlog
