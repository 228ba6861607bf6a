// The colours of rows, in every chart.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace memlog {

struct Colour {
  const char* hex;
  uint8_t terminal;  ///< A near colour among xterm's 256 that shows on dark and light backgrounds.
};

/// Okabe and Ito's colours, which colour-blind readers can tell apart, then three of Paul Tol's.
/// Neighbours differ in lightness too.
inline constexpr std::array<Colour, 10> row_colours{{{"#0072b2", 32},
                                                     {"#e69f00", 214},
                                                     {"#009e73", 36},
                                                     {"#cc79a7", 175},
                                                     {"#56b4e9", 117},
                                                     {"#d55e00", 166},
                                                     {"#f0e442", 184},
                                                     {"#332288", 62},
                                                     {"#999933", 100},
                                                     {"#882255", 125}}};

inline constexpr Colour other_colour{"#b0b0b0", 245};

constexpr Colour colour_of_row(size_t index, bool is_other) {
  return is_other ? other_colour : row_colours[index % row_colours.size()];
}

}  // namespace memlog
