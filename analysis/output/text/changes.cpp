// What changed since a baseline.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/names.h"
#include "base/shown_name.h"
#include "base/units.h"
#include "compare/comparison.h"
#include "output/change_wording.h"
#include "output/text/sections.h"
#include "output/text/table.h"

namespace memlog {
namespace {

/// Stressed if it is more than noise.
std::string styled_difference(const Screen& screen, const Comparison& comparison, const Change& change,
                              const Measure& measure) {
  const std::string text = difference_text(comparison, change, measure);
  const int64_t difference = change.difference(measure);
  if (text.empty() || static_cast<uint64_t>(std::abs(difference)) <= comparison.noise.of(change, measure))
    return text.empty() ? text : screen.dim(text);
  return difference > 0 ? screen.alarming(text) : screen.coloured(row_colours[0], text);
}

std::string label_of(const Comparison& comparison, const Change& change) {
  const std::string origin = origin_of(comparison, change);
  return origin.empty() ? shown_name_of(change) : fmt::format("{} ({})", shown_name_of(change), origin);
}

std::string total_text(const Screen& screen, const Comparison& comparison, const Measure& measure) {
  const Change& total = comparison.total;
  const std::string after = figure_text(comparison.after, total.after, measure);
  const std::string both = fmt::format("{} {} {}", figure_text(comparison.before, total.before, measure),
                                       screen.glyphs().arrow, after);
  if (comparison.is_change(total, measure))
    return both + "  " + styled_difference(screen, comparison, total, measure);
  const bool is_same = !comparison.is_estimate() && total.difference(measure) == 0;
  return fmt::format("{}, {}", is_same ? after : both, comparison.no_change());
}

void write_total(Screen& screen, const Comparison& comparison) {
  screen.paragraph(summary_label(screen, "baseline"), screen.safe(comparison.baseline));
  for (const Measure& measure : measures) {
    if (!comparison.knows(measure)) continue;
    screen.paragraph(summary_label(screen, comparison.label_of(measure)),
                     total_text(screen, comparison, measure));
  }
  if (comparison.unreachable_before_bytes || comparison.unreachable_after_bytes) {
    const auto spell = [](std::optional<uint64_t> bytes) { return bytes ? format_bytes(*bytes) : "unknown"; };
    screen.paragraph(summary_label(screen, "unreachable"),
                     fmt::format("{} {} {}", spell(comparison.unreachable_before_bytes),
                                 screen.glyphs().arrow, spell(comparison.unreachable_after_bytes)));
  }
  for (const std::string& caveat : comparison.caveats()) screen.paragraph(summary_label(screen, ""), caveat);
}

}  // namespace

void write_changes(Screen& screen, const OutputJob& job) {
  constexpr size_t default_top = 10;
  const Comparison& comparison = *job.comparison;
  const std::vector<const Change*> changes = comparison.sure_changes();
  const std::string kind(comparison.is_of_holders ? "holder" : noun_of(job.report.by));
  screen.gap();
  write_total(screen, comparison);
  if (!comparison.renamed.empty())
    screen.paragraph(summary_label(screen, "renamed"), screen.safe(renamed_text(comparison)));
  if (job.query.tag_edition == TagEdition::first) {
    screen.paragraph(summary_label(screen, ""),
                     screen.dim("Tags are as in the older memlog that made the baseline."));
  }
  screen.gap();
  if (comparison.before.is_untraced || comparison.after.is_untraced) return;
  if (changes.empty()) return screen.paragraph("", nothing_changed(comparison, kind));

  const size_t top = job.query.top.value_or(default_top);
  const std::span shown(changes.data(), top == 0 ? changes.size() : std::min(top, changes.size()));
  TextTable table(screen, kind);
  for (const Change* change : shown) table.add_row("", label_of(comparison, *change));
  using enum TextTable::Need;
  constexpr std::array needs{always, most, most, least};
  for (size_t i = 0; i < measures.size(); ++i) {
    const Measure& measure = measures[i];
    if (std::ranges::none_of(shown,
                             [&](const Change* change) { return comparison.is_change(*change, measure); }))
      continue;
    table.add_column(std::string(comparison.label_of(measure)), needs[i],
                     [&](size_t row) { return styled_difference(screen, comparison, *shown[row], measure); });
  }
  table.write();

  screen.list("", rest_of(comparison, shown.size()));
}

}  // namespace memlog
