// The timeline and sparklines, drawn with block characters.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/certainty.h"
#include "base/units.h"
#include "output/chart_axis.h"
#include "output/text/sections.h"
#include "output/text_width.h"

namespace memlog {
namespace {

constexpr int eighths_per_cell = 8;

/// The step with the largest value among those that fall in a column, so that narrowing hides no rise.
size_t highest_step(std::span<const uint64_t> values, int column, int width) {
  const auto step_at = [&](int edge) {
    return values.size() * static_cast<size_t>(edge) / static_cast<size_t>(width);
  };
  const size_t first = step_at(column);
  const auto steps = values.subspan(first, std::max<size_t>(step_at(column + 1) - first, 1));
  return first + static_cast<size_t>(std::ranges::max_element(steps) - steps.begin());
}

/// Only nothing is level 0.
int level_of(uint64_t bytes, uint64_t top_bytes, int levels) {
  if (bytes == 0) return 0;
  const double share = static_cast<double>(bytes) / static_cast<double>(std::max(bytes, top_bytes));
  return std::max(1, static_cast<int>(std::lround(share * levels)));
}

class Chart {
 public:
  Chart(Screen& screen, const Report& report, int height)
      : screen_(screen),
        glyphs_(screen.glyphs()),
        report_(report),
        axis_(report),
        spikes_(axis_.spikes()),
        top_bytes_(report.total.usage.peak_bytes),
        height_(height),
        margin_(std::max(width_of(format_bytes(top_bytes_)), width_of(format_bytes(top_bytes_ / 2))) + 1),
        width_(screen.columns() - margin_ - 1) {}

  void write() {
    if (top_bytes_ == 0 || leaks_are_unknown(report_) || axis_.steps() == 0 || width_ < 2) return;
    screen_.gap();
    for (int line = height_ - 1; line >= 0; --line) write_line(line);
    const std::vector<std::string> legend = write_axis();
    screen_.list(spaces(margin_ + 1), legend);
  }

 private:
  /// Of the row that is stacked at `bytes` in a step.
  [[nodiscard]] Colour colour_at(size_t step, double bytes) const {
    for (size_t i = 0; i < report_.rows.size(); ++i) {
      const auto values = axis_.values(report_.rows[i]);
      if (step < values.size()) bytes -= static_cast<double>(values[step]);
      if (bytes < 0) return colour_of_row(i, report_.rows[i].is_other);
    }
    return other_colour;
  }

  [[nodiscard]] int eighths_in(int line, uint64_t bytes) const {
    const int level = level_of(bytes, top_bytes_, height_ * eighths_per_cell);
    return std::clamp(level - line * eighths_per_cell, 0, eighths_per_cell);
  }

  std::string cell(int line, int column) {
    const auto values = axis_.values(report_.total);
    const size_t step = highest_step(values, column, width_);
    const int held = eighths_in(line, values[step]);
    const int reached = eighths_in(line, spikes_[highest_step(spikes_, column, width_)]);
    if (held == 0 && reached < eighths_per_cell / 2) return " ";
    // A spike that goes on above must not be broken by the sliver at its foot.
    if (held < eighths_per_cell / 2 && reached - held >= eighths_per_cell / 2) {
      has_spikes_ = true;
      return screen_.coloured(other_colour, glyphs_.spike);
    }
    const double middle =
        (line + held / (2.0 * eighths_per_cell)) / height_ * static_cast<double>(top_bytes_);
    return screen_.coloured(colour_at(step, std::min(middle, static_cast<double>(values[step] - 1))),
                            glyphs_.eighths[static_cast<size_t>(held)]);
  }

  void write_line(int line) {
    const bool is_top = line + 1 == height_;
    const bool has_label = is_top || 2 * (line + 1) == height_;
    const std::string label = has_label ? format_bytes(is_top ? top_bytes_ : top_bytes_ / 2) : "";
    std::string text = screen_.dim(
        padded_left(label + ' ', margin_).append(has_label ? glyphs_.vertical_tick : glyphs_.vertical));
    for (int column = 0; column < width_; ++column) text += cell(line, column);
    screen_.line(text);
  }

  [[nodiscard]] size_t column_at(double position) const {
    return static_cast<size_t>(std::min(static_cast<int>(position * width_), width_ - 1));
  }

  std::string draw_ticks(std::vector<std::string>& rule) const {
    constexpr int columns_per_tick = 11;
    std::string labels =
        padded_right(axis_.along_events() && margin_ > 6 ? padded_left("events ", margin_) : "", margin_);
    for (const auto& [position, label] : axis_.ticks(std::max(1, width_ / columns_per_tick))) {
      const size_t column = column_at(position);
      const int start = margin_ + (position > 0 ? 1 + static_cast<int>(column) : 0);
      if (start + width_of(label) > screen_.columns() || (position > 0 && start <= width_of(labels)))
        continue;
      if (position > 0) rule[column] = screen_.dim(glyphs_.horizontal_tick);
      labels = padded_right(labels, start) + label;
    }
    return labels;
  }

  void draw_pauses(std::vector<std::string>& rule, std::vector<std::string>& legend) const {
    const std::string glyph = screen_.alarming(glyphs_.paused);
    std::vector<Pause> pauses = report_.pauses;
    std::erase_if(pauses,
                  [&](const Pause& pause) { return pause.to < report_.from || pause.from > report_.to; });
    for (const Pause& pause : pauses) {
      const size_t last = column_at(axis_.position(pause.to, pause.events));
      for (size_t column = column_at(axis_.position(pause.from, pause.events)); column <= last; ++column) {
        rule[column] = glyph;
      }
    }
    if (pauses.size() == 1) {
      legend.push_back(fmt::format("{} paused from {} to {}", glyph, format_duration(pauses[0].from),
                                   format_duration(pauses[0].to)));
    } else if (!pauses.empty()) {
      legend.push_back(fmt::format("{} paused {} times", glyph, format_count(pauses.size())));
    }
  }

  /// Marks are numbered by name, as a loop may set one many times.
  void draw_marks(std::vector<std::string>& rule, std::vector<std::string>& legend) const {
    constexpr size_t most_names = 9;
    constexpr int most_name_width = 40;
    std::vector<std::pair<const Mark*, uint64_t>> firsts;
    uint64_t unnumbered = 0;
    for (const Mark& mark : report_.marks) {
      if (!axis_.covers(mark.time)) continue;
      size_t i = 0;
      while (i < firsts.size() && firsts[i].first->name != mark.name) ++i;
      if (i == firsts.size() && i < most_names) firsts.emplace_back(&mark, 0);
      ++(i < most_names ? firsts[i].second : unnumbered);
      rule[column_at(axis_.position(mark.time, mark.events))] =
          screen_.bold(i < most_names ? std::to_string(i + 1) : "*");
    }
    for (size_t i = 0; i < firsts.size(); ++i) {
      const auto [mark, count] = firsts[i];
      const std::string when = count > 1 ? format_count(count) + " times" : format_duration(mark->time);
      legend.push_back(fmt::format("{} {} ({})", screen_.bold(std::to_string(i + 1)),
                                   screen_.fitted(mark->name, most_name_width), when));
    }
    if (unnumbered > 0) legend.push_back("* " + format_count_of(unnumbered, "more mark"));
  }

  /// Returns the legend.
  std::vector<std::string> write_axis() {
    std::vector<std::string> rule(static_cast<size_t>(width_), screen_.dim(glyphs_.horizontal));
    std::vector<std::string> legend;
    const std::string labels = draw_ticks(rule);
    if (certainty_of(report_).lacks_frees) legend.emplace_back("bytes allocated so far");
    draw_pauses(rule, legend);
    draw_marks(rule, legend);
    if (has_spikes_) legend.push_back(screen_.coloured(other_colour, glyphs_.spike) + " brief spike");
    std::string text = screen_.dim(padded_left("0 ", margin_).append(glyphs_.corner));
    for (const std::string& piece : rule) text += piece;
    screen_.line(text);
    screen_.line(screen_.dim(labels));
    return legend;
  }

  Screen& screen_;
  const Glyphs& glyphs_;
  const Report& report_;
  ChartAxis axis_;
  std::vector<uint64_t> spikes_;
  uint64_t top_bytes_;
  int height_;
  int margin_;
  int width_;
  bool has_spikes_ = false;
};

}  // namespace

void write_chart(Screen& screen, const Report& report, int height) { Chart(screen, report, height).write(); }

std::string sparkline(const Screen& screen, const Report& report, const Row& row, int width) {
  const auto values = ChartAxis(report).values(row);
  const bool fell_between_steps = row.usage.peak_bytes > 0 && std::ranges::all_of(values, std::logical_not{});
  if (fell_between_steps) return "too brief";
  std::string text;
  for (int column = 0; column < width && !values.empty(); ++column) {
    // Short of a full cell, so that the lines of neighbouring rows don't touch.
    const int level =
        level_of(values[highest_step(values, column, width)], row.usage.peak_bytes, eighths_per_cell - 1);
    text += screen.glyphs().eighths[static_cast<size_t>(level)];
  }
  return text;
}

}  // namespace memlog
