#include "output/text/table.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "output/text_width.h"

namespace memlog {
namespace {

constexpr int gutter = 2;
constexpr int least_picture_width = 10;
constexpr int most_picture_width = 40;

}  // namespace

void TextTable::add_row(std::string prefix, std::string_view name, Keep keep) {
  names_.push_back({std::move(prefix), screen_.safe(name), keep});
}

void TextTable::add_column(std::string heading, Need need, const Cell& cell) {
  const int heading_width = width_of(heading);
  Column& column = columns_.emplace_back(Column{std::move(heading), need, {}, heading_width});
  for (size_t row = 0; row < names_.size(); ++row) {
    column.width = std::max(column.width, width_of(column.cells.emplace_back(cell(row))));
  }
}

void TextTable::set_picture(std::string heading, Picture picture) {
  picture_heading_ = std::move(heading);
  picture_ = std::move(picture);
}

int TextTable::room_for_names() const {
  int room = screen_.columns() - (picture_ ? gutter + least_picture_width : 0);
  for (const Column& column : columns_) room -= gutter + column.width;
  return room;
}

void TextTable::make_room(int name_width) {
  const auto drop_columns = [&](Need need, int wanted) {
    for (size_t i = columns_.size(); i-- > 0 && room_for_names() < std::min(wanted, name_width);) {
      if (columns_[i].need == need) columns_.erase(columns_.begin() + static_cast<ptrdiff_t>(i));
    }
  };
  constexpr int readable_width = 18;
  drop_columns(Need::least, screen_.columns() * 2 / 5);
  drop_columns(Need::some, screen_.columns() / 3);
  if (room_for_names() < std::min(readable_width, name_width)) picture_ = nullptr;
  drop_columns(Need::most, readable_width);
}

std::vector<std::string> TextTable::fitted_names(int width) const {
  const std::string_view ellipsis = screen_.glyphs().ellipsis;
  std::vector<std::string> fitted(names_.size());
  std::map<int, std::vector<size_t>> rows_by_room;
  for (size_t row = 0; row < names_.size(); ++row) {
    const Name& name = names_[row];
    const bool fits = width_of(name.prefix + name.text) <= width;
    if (fits || width_of(name.prefix) + width_of(ellipsis) < width) fitted[row] = name.prefix;
    const int room = width - width_of(fitted[row]);
    if (fits) {
      fitted[row] += name.text;
    } else if (name.keep == Keep::start) {
      fitted[row].append(start_of(name.text, room - width_of(ellipsis))).append(ellipsis);
    } else {
      rows_by_room[room].push_back(row);
    }
  }
  for (const auto& [room, rows] : rows_by_room) {
    std::vector<std::string> texts(rows.size());
    std::ranges::transform(rows, texts.begin(), [&](size_t row) { return names_[row].text; });
    texts = shortened_apart(texts, room, ellipsis);
    for (size_t i = 0; i < rows.size(); ++i) fitted[rows[i]] += texts[i];
  }
  return fitted;
}

void TextTable::write() {
  int name_width = width_of(name_heading_);
  for (const Name& name : names_) name_width = std::max(name_width, width_of(name.prefix + name.text));
  make_room(name_width);
  name_width = std::clamp(room_for_names(), 1, std::max(name_width, 1));
  const int picture_width = std::min(least_picture_width + room_for_names() - name_width, most_picture_width);

  std::string headings = padded_right(start_of(name_heading_, name_width), name_width);
  for (const Column& column : columns_) headings += padded_left(column.heading, gutter + column.width);
  if (picture_ && !picture_heading_.empty()) headings += spaces(gutter) + picture_heading_;
  screen_.line(screen_.dim(headings));

  const std::vector<std::string> names = fitted_names(name_width);
  for (size_t row = 0; row < names_.size(); ++row) {
    std::string line = padded_right(names[row], name_width);
    for (const Column& column : columns_) line += padded_left(column.cells[row], gutter + column.width);
    if (picture_) line += spaces(gutter) + picture_(row, picture_width);
    screen_.line(line);
  }
}

std::string share_bar(const Screen& screen, double part, double whole, int width) {
  const double share = whole > 0 ? std::clamp(part / whole, 0.0, 1.0) : 0;
  return screen.coloured(row_colours[0],
                         repeated(screen.glyphs().bar, static_cast<int>(std::lround(share * width))));
}

}  // namespace memlog
