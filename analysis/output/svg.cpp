// The stacked timeline as a picture.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/certainty.h"
#include "base/escape.h"
#include "base/shown_name.h"
#include "base/units.h"
#include "output/chart_axis.h"
#include "output/output.h"
#include "output/palette.h"
#include "output/text_width.h"
#include "output/wording.h"
#include "views/table.h"

namespace memlog {
namespace {

constexpr double width = 960;
constexpr double left = 80;
constexpr double right = width - 32;
constexpr double top = 96;
constexpr double bottom = 400;
constexpr double legend_top = bottom + 56;
constexpr double legend_line_height = 20;
constexpr size_t most_legend_rows = 40;
/// Generous for a sans-serif font at the usual size, as the viewer's own can't be measured here.
constexpr double character_width = 7.2;

constexpr const char* ink = "#222";
constexpr const char* faint_ink = "#666";
constexpr const char* spike_colour = "#8c8c8c";

std::string fitted(std::string_view name, double room) {
  return shortened(printable(name), static_cast<int>(room / character_width), "…");
}

/// A step between grid lines that is round in the unit that it will be printed in.
double grid_step_bytes(double top_bytes) {
  constexpr double most_lines = 5;
  const double least = std::max(1.0, top_bytes / most_lines);
  const double unit = std::exp2(10 * std::floor(std::log2(least) / 10));
  const double step = round_step(least / unit);
  return step >= 200 && unit > 1 ? std::exp2(std::ceil(std::log2(least))) : step * unit;
}

class SvgChart {
 public:
  SvgChart(const Report& report, std::ostream& out)
      : report_(report), rows_(report.rows), axis_(report), certainty_(certainty_of(report)), out_(out) {
    const auto peak_bytes = static_cast<double>(report.total.usage.peak_bytes);
    // RSS far above the rows would flatten them.
    shows_rss_ = !axis_.along_events() && report.peak_rss_bytes != 0 && !shows_survivors(report.view) &&
                 static_cast<double>(report.peak_rss_bytes) < 3 * peak_bytes;
    top_bytes_ =
        1.08 * std::max({1.0, peak_bytes, shows_rss_ ? static_cast<double>(report.peak_rss_bytes) : 0});
  }

  void write() {
    const size_t legend_lines = (std::min(rows_.size(), most_legend_rows + 1) + 1) / 2;
    const double height = legend_top + legend_line_height * static_cast<double>(legend_lines) + 4;
    out_ << fmt::format(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" "
        "font-family=\"sans-serif\" font-size=\"12\" role=\"img\">\n<title>{2}</title>\n"
        "<rect width=\"{0}\" height=\"{1}\" fill=\"#fff\"/>\n",
        width, height, xml_text(title_of(report_)));
    write_heading();
    write_pauses();
    write_grid();
    write_spikes();
    write_bands();
    write_rss();
    write_marks();
    write_legend();
    out_ << "</svg>\n";
  }

 private:
  static double x_at(double position) { return left + position * (right - left); }
  [[nodiscard]] double x_after(double steps) const {
    return x_at(steps / static_cast<double>(axis_.steps()));
  }
  [[nodiscard]] double y_at(double bytes) const { return bottom - bytes / top_bytes_ * (bottom - top); }

  void text(double x, double y, std::string_view content, const char* colour, std::string_view style = "") {
    out_ << fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" fill=\"{}\" {}>{}</text>\n", x, y, colour, style,
                        xml_text(content));
  }

  void path(std::string_view commands, std::string_view style, std::string_view tooltip = "") {
    out_ << fmt::format("<path d=\"{}\" {}", commands, style)
         << (tooltip.empty() ? "/>\n" : fmt::format("><title>{}</title></path>\n", xml_text(tooltip)));
  }

  /// A point at the end of each step, after one at the start of the first.
  [[nodiscard]] std::vector<std::string> points_of(std::span<const uint64_t> values) const {
    std::vector<std::string> points;
    for (size_t i = 0; i <= values.size() && !values.empty(); ++i) {
      const uint64_t bytes = i > 0 ? values[i - 1] : report_.from > Duration{} ? values[0] : 0;
      points.push_back(
          fmt::format("{:.1f},{:.1f} ", x_after(static_cast<double>(i)), y_at(static_cast<double>(bytes))));
    }
    return points;
  }

  [[nodiscard]] std::string figure_of(const Row& row) const {
    if (certainty_.lacks_frees) return certainty_.bytes(row.usage.allocated_bytes);
    if (shows_survivors(report_.view)) return certainty_.bytes(row.usage.live_bytes);
    return "peak " + certainty_.bytes(row.usage.peak_bytes);
  }

  [[nodiscard]] std::string main_fact() const {
    const uint64_t peak_bytes = report_.total.usage.peak_bytes;
    if (certainty_.is_untraced) return "heap not traced";
    if (certainty_.lacks_frees)
      return "bytes allocated so far, as the log records no frees: " + figure_of(report_.total);
    const std::string name = shows_survivors(report_.view) ? live_label(report_) : memory_name(report_.view);
    if (peak_bytes == 0 && !certainty_.zero().empty()) return fmt::format("{}: {}", name, certainty_.zero());
    const bool has_time = !shows_survivors(report_.view) && peak_bytes != 0;
    return fmt::format("{}{} {}{}", certainty_.has_gaps ? "recorded " : "", name, figure_of(report_.total),
                       has_time ? " at " + format_duration(report_.total.peak_time) : "");
  }

  void write_heading() {
    text(left, 30, fitted(title_of(report_), (right - left) * 12 / 17), ink,
         R"(font-size="16" font-weight="bold")");
    std::string facts = main_fact();
    if (const std::string rss = peak_rss_text(report_); !rss.empty()) {
      facts += fmt::format(" · RSS peak {}{}", rss, shows_rss_ ? " (dashed)" : "");
    }
    facts += (report_.still_running ? " · running for " : " · ran ") + duration_text(report_);
    if (!std::ranges::all_of(axis_.spikes(), std::logical_not{})) facts += " · grey lines are brief spikes";
    if (certainty_.is_estimate) facts += " · estimated from samples";
    if (!report_.complete) facts += " · incomplete log";
    text(left, 50, facts, faint_ink);
  }

  void write_grid() {
    // With nothing to draw, a scale of 0 to 1 B would pass for a measurement.
    const double step = report_.total.usage.peak_bytes == 0 ? 2 * top_bytes_ : grid_step_bytes(top_bytes_);
    for (int line = 0; line * step <= top_bytes_; ++line) {
      const double y = y_at(line * step);
      path(fmt::format("M{},{:.1f}H{}", left, y, right),
           line == 0 ? R"(stroke="#666")" : R"(stroke="#e6e6e6")");
      text(left - 8, y + 4, format_bytes(static_cast<uint64_t>(line * step)), faint_ink,
           R"(text-anchor="end")");
    }
    for (const auto& [position, label] : axis_.ticks(10)) {
      path(fmt::format("M{:.1f},{}v5", x_at(position), bottom), R"(stroke="#666")");
      text(x_at(position), bottom + 19, label, faint_ink, R"(text-anchor="middle")");
    }
    if (axis_.along_events()) text(left - 16, bottom + 19, "events", faint_ink, R"(text-anchor="end")");
  }

  void write_spikes() {
    const std::vector<uint64_t> spikes = axis_.spikes();
    std::string commands;
    for (size_t step = 0; step < spikes.size(); ++step) {
      if (spikes[step] == 0) continue;
      commands += fmt::format("M{:.1f},{}V{:.1f}", x_after(static_cast<double>(step) + 0.5), bottom,
                              y_at(static_cast<double>(spikes[step])));
    }
    if (commands.empty()) return;
    path(commands, fmt::format(R"(stroke="{}" stroke-width="1.5")", spike_colour), "brief spike");
  }

  void write_bands() {
    if (axis_.steps() == 0) return;
    std::vector<uint64_t> sums(axis_.steps());
    std::vector<std::string> floor = points_of(sums);
    for (size_t i = 0; i < rows_.size(); ++i) {
      const auto values = axis_.values(rows_[i]);
      if (std::ranges::all_of(values, [](uint64_t bytes) { return bytes == 0; })) continue;
      for (size_t step = 0; step < std::min(sums.size(), values.size()); ++step) sums[step] += values[step];
      std::vector<std::string> ceiling = points_of(sums);
      std::string commands = "M";
      for (const std::string& point : ceiling) commands += point;
      for (auto point = floor.rbegin(); point != floor.rend(); ++point) commands += *point;
      path(commands + 'Z', fill_of(i), fmt::format("{}: {}", shown_name_of(rows_[i]), figure_of(rows_[i])));
      floor = std::move(ceiling);
    }
  }

  void write_rss() {
    if (!shows_rss_ || report_.rss_timeline.empty()) return;
    const std::vector<std::string> points = points_of(report_.rss_timeline);
    const std::vector<bool> is_known = steps_with_rss(report_);
    std::string commands;
    for (size_t step = 0; step < is_known.size(); ++step) {
      if (!is_known[step]) continue;
      if (step == 0 || !is_known[step - 1]) commands += 'M' + points[step == 0 ? 0 : step + 1];
      commands += points[step + 1];
    }
    if (!commands.empty())
      path(commands, R"(fill="none" stroke="#222" stroke-width="1.2" stroke-dasharray="5 3")", "RSS");
    for (const Stretch& stretch : report_.rss_unknown) {
      const double start = x_at(axis_.position(stretch.from, 0));
      const double end = x_at(axis_.position(stretch.to, 0));
      constexpr double label_width = 90;
      if (end - start > label_width)
        text((start + end) / 2, top + 12, "RSS not read", faint_ink, R"(text-anchor="middle")");
    }
  }

  void write_pauses() {
    double label_end = 0;
    for (const Pause& pause : report_.pauses) {
      if (pause.to < report_.from || pause.from > report_.to) continue;
      const double start = x_at(axis_.position(pause.from, pause.events));
      const double end = std::max(start + 2, x_at(axis_.position(pause.to, pause.events)));
      path(fmt::format("M{:.1f},{}H{:.1f}V{}H{:.1f}Z", start, top, end, bottom, start), R"(fill="#f3ead7")",
           "paused");
      if (start < label_end) continue;
      label_end = std::min(start + 4, right - 6 * character_width) + 7 * character_width;
      text(label_end - 7 * character_width, top + 14, "paused", faint_ink);
    }
  }

  /// Labels take two lines in turn; a mark with room in neither keeps only its tooltip.
  void write_marks() {
    std::array<double, 2> label_ends{};
    double last_x = 0;
    for (const Mark& mark : report_.marks) {
      const double x = x_at(axis_.position(mark.time, mark.events));
      auto* const free_line = std::ranges::find_if(label_ends, [&](double end) { return end <= x; });
      if (!axis_.covers(mark.time) || (x < last_x + 2 && free_line == label_ends.end())) continue;
      last_x = x;
      const double y = free_line == label_ends.end()
                           ? top
                           : top - 6 - 15 * static_cast<double>(free_line - label_ends.begin());
      path(fmt::format("M{:.1f},{}V{}", x, top - 3, bottom), R"(stroke="#222" stroke-dasharray="1 3")",
           mark.name);
      if (free_line == label_ends.end()) continue;
      const std::string label = fitted(mark.name, 200);
      const double label_width = width_of(label) * character_width;
      const double start = std::min(x - 2, width - label_width);
      if (start + 2 < *free_line) continue;
      text(start, y, label, ink);
      *free_line = start + label_width + 8;
    }
  }

  [[nodiscard]] std::string fill_of(size_t row) const {
    return fmt::format("fill=\"{}\"", colour_of_row(row, rows_[row].is_other).hex);
  }

  void write_legend() {
    constexpr double column_width = (right - left + 32) / 2;
    const size_t count = std::min(rows_.size(), most_legend_rows + 1);
    const size_t lines = (count + 1) / 2;
    std::vector<std::string> names(count);
    for (size_t i = 0; i < count; ++i) names[i] = printable(shown_name_of(rows_[i]));
    names = shortened_apart(names, static_cast<int>((column_width - 150) / character_width), "…");
    for (size_t i = 0; i < count; ++i) {
      const double x = left + (i < lines ? 0 : column_width);
      const double y = legend_top + legend_line_height * static_cast<double>(i % lines);
      if (i == most_legend_rows) {
        text(x + 18, y, fmt::format("and {} more", format_count(rows_.size() - i)), faint_ink);
        continue;
      }
      path(fmt::format("M{},{}h12v12h-12Z", x, y - 10), fill_of(i));
      text(x + 18, y, names[i], ink);
      text(x + column_width - 32, y, figure_of(rows_[i]), faint_ink, R"(text-anchor="end")");
    }
  }

  const Report& report_;
  const std::vector<Row>& rows_;
  ChartAxis axis_;
  Certainty certainty_;
  std::ostream& out_;
  bool shows_rss_ = false;
  double top_bytes_ = 1;
};

}  // namespace

void write_svg(const OutputJob& job, std::ostream& out) {
  if (shows_snapshot(job.report.view))
    throw Error("--format svg draws memory over time; for the moment of a snapshot use html or folded");
  if (!shows_memory(job.report.view)) {
    throw Error("--format svg draws memory over time; for spans and CPU samples use html, chrome or folded");
  }
  SvgChart(job.report, out).write();
}

}  // namespace memlog
