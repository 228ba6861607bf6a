// A table that fits the screen: a name, figures, and perhaps a small picture on each line.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "output/text/screen.h"

namespace memlog {

class TextTable {
 public:
  /// Columns give way to names in this order.
  enum class Need : uint8_t { least, some, most, always };

  /// What is left of a name that is too long.
  enum class Keep : uint8_t { both_ends, start };

  using Cell = std::function<std::string(size_t row)>;
  using Picture = std::function<std::string(size_t row, int width)>;

  TextTable(Screen& screen, std::string name_heading)
      : screen_(screen), name_heading_(std::move(name_heading)) {}

  /// `name` is raw text from a log. `prefix` is shown before it as it is.
  void add_row(std::string prefix, std::string_view name, Keep keep = Keep::both_ends);

  /// Comes after the rows. `cell` is called at once for each.
  void add_column(std::string heading, Need need, const Cell& cell);

  /// The last column, which takes spare room.
  void set_picture(std::string heading, Picture picture);

  void write();

 private:
  struct Name {
    std::string prefix;
    std::string text;
    Keep keep;
  };
  struct Column {
    std::string heading;
    Need need;
    std::vector<std::string> cells;
    int width;
  };

  [[nodiscard]] int room_for_names() const;
  void make_room(int name_width);
  [[nodiscard]] std::vector<std::string> fitted_names(int width) const;

  Screen& screen_;
  std::string name_heading_;
  std::vector<Name> names_;
  std::vector<Column> columns_;
  std::string picture_heading_;
  Picture picture_;
};

/// A picture of `part` out of `whole`.
std::string share_bar(const Screen& screen, double part, double whole, int width);

}  // namespace memlog
