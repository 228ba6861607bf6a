// What changed since a baseline.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/names.h"
#include "base/units.h"
#include "compare/comparison.h"
#include "output/text/sections.h"
#include "output/text/table.h"

namespace memlog {
namespace {

/// `+1.20 MiB (+25%)`, stressed if it is more than noise. Empty for no change.
std::string difference_text(const Screen& screen, const Change& change, const Measure& measure,
                            NoiseFloor noise) {
  const int64_t difference = change.difference(measure);
  if (difference == 0) return "";
  const auto size = static_cast<uint64_t>(std::abs(difference));
  const char* sign = difference > 0 ? "+" : "-";
  std::string text = sign + (measure.is_bytes ? format_bytes(size) : format_short_count(size));
  if (const uint64_t before = change.before.*measure.member; before > 0) {
    const std::string share = format_share(static_cast<double>(size), static_cast<double>(before));
    text += fmt::format(" ({}{})", share[0] == '<' || share[0] == '>' ? "" : sign, share);
  }
  if (size <= noise.of(change, measure)) return screen.dim(text);
  return difference > 0 ? screen.alarming(text) : screen.coloured(row_colours[0], text);
}

std::string label_of(const Change& change) {
  switch (change.presence) {
    case Presence::added: return change.name + " (new)";
    case Presence::removed: return change.name + " (gone)";
    case Presence::unlisted: return change.name + " (at least)";
    default: return change.name;
  }
}

void write_total(Screen& screen, const Comparison& comparison) {
  screen.paragraph(summary_label(screen, "baseline"), screen.safe(comparison.baseline));
  for (const Measure& measure : measures) {
    const Change& total = comparison.total;
    const auto format = [&](uint64_t value) {
      return (total.error == Figures{} ? "" : "~") +
             (measure.is_bytes ? format_bytes(value) : format_count(value));
    };
    std::string text = format(total.after.*measure.member) + ", unchanged";
    if (total.difference(measure) != 0) {
      text = fmt::format("{} {} {}  {}", format(total.before.*measure.member), screen.glyphs().arrow,
                         format(total.after.*measure.member),
                         difference_text(screen, total, measure, comparison.noise));
    }
    screen.paragraph(summary_label(screen, measure.label), text);
  }
}

}  // namespace

void write_changes(Screen& screen, const OutputJob& job) {
  constexpr size_t default_top = 10;
  const Comparison& comparison = *job.comparison;
  const std::vector<Change>& changes = comparison.rows;
  const std::string kind(name_of(job.report.by));
  screen.gap();
  write_total(screen, comparison);
  screen.gap();
  if (changes.empty()) return screen.paragraph("", fmt::format("No {} changed.", kind));

  const size_t top = job.query.top.value_or(default_top);
  const std::span shown(changes.data(), top == 0 ? changes.size() : std::min(top, changes.size()));
  TextTable table(screen, kind);
  for (const Change& change : shown) table.add_row("", label_of(change));
  using enum TextTable::Need;
  constexpr std::array needs{always, most, most, least};
  for (size_t i = 0; i < measures.size(); ++i) {
    const Measure& measure = measures[i];
    if (std::ranges::all_of(shown, [&](const Change& change) { return change.difference(measure) == 0; }))
      continue;
    table.add_column(std::string(measure.label), needs[i], [&](size_t row) {
      return difference_text(screen, shown[row], measure, comparison.noise);
    });
  }
  table.write();

  std::vector<std::string> rest;
  if (shown.size() < changes.size())
    rest.push_back(format_count(changes.size() - shown.size()) + " more changed less");
  if (comparison.unchanged_rows > 0) rest.push_back(format_count(comparison.unchanged_rows) + " unchanged");
  screen.list("", rest);
}

}  // namespace memlog
