// Writes lines that fit a terminal, in the colours and characters that it has.
#pragma once

#include <array>
#include <ostream>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "output/output.h"
#include "output/palette.h"

namespace memlog {

struct Glyphs {
  std::array<std::string_view, 9> eighths;  ///< A cell filled from the bottom, from empty to full.
  std::string_view spike, bar, swatch, ellipsis, dot, arrow, plus_minus, times, at_least;
  std::string_view vertical, vertical_tick, corner, horizontal, horizontal_tick, paused;
  std::string_view branch, last_branch;
};

class Screen {
 public:
  Screen(const Terminal& terminal, std::ostream& out) : terminal_(terminal), out_(out) {}

  [[nodiscard]] const Terminal& terminal() const { return terminal_; }
  [[nodiscard]] int columns() const { return terminal_.columns; }
  [[nodiscard]] const Glyphs& glyphs() const;

  /// Text from a log must pass through one of these two before any other method.
  [[nodiscard]] std::string safe(std::string_view text) const;
  [[nodiscard]] std::string fitted(std::string_view name, int width) const;

  [[nodiscard]] std::string bold(std::string_view text) const { return styled("1", text); }
  [[nodiscard]] std::string dim(std::string_view text) const { return styled("2", text); }
  [[nodiscard]] std::string alarming(std::string_view text) const { return styled("1;38;5;166", text); }
  [[nodiscard]] std::string coloured(Colour colour, std::string_view text) const;
  /// What goes before a row's name to tie it to the chart. Empty without colour.
  [[nodiscard]] std::string swatch(Colour colour) const;

  /// Cuts what doesn't fit.
  void line(std::string_view text);
  /// Wraps at spaces, with later lines indented past `label`.
  void paragraph(std::string_view label, std::string_view text);
  /// The same for items with dots between them, wrapping between items where it can.
  void list(std::string_view label, const std::vector<std::string>& items);
  /// Asks for one blank line before whatever comes next.
  void gap() { gap_wanted_ = has_gaps_; }
  /// A paragraph, after a gap, unless it has been written before.
  void footnote(std::string_view text);
  void omit_gaps() { has_gaps_ = false; }

 private:
  [[nodiscard]] std::string styled(std::string_view code, std::string_view text) const;
  [[nodiscard]] int indent_after(std::string_view label) const;

  Terminal terminal_;
  std::ostream& out_;
  std::set<std::string> footnotes_;
  bool has_gaps_ = true;
  bool gap_wanted_ = false;
};

std::string spaces(int count);
std::string repeated(std::string_view text, int count);
std::string padded_right(std::string_view text, int width);
std::string padded_left(std::string_view text, int width);

}  // namespace memlog
