// The churn view: short-lived blocks and regrowth, with the lines to change.
#include <fmt/format.h>

#include <algorithm>

#include "base/certainty.h"
#include "base/place.h"
#include "base/shown_name.h"
#include "base/units.h"
#include "output/text/sections.h"
#include "output/text/table.h"
#include "output/wording.h"

namespace memlog {
namespace {

/// Fewer allocations than this are not worth a change.
constexpr uint64_t least_for_advice = 100;

void write_sums(Screen& screen, const Usage& total) {
  screen.gap();
  screen.paragraph(summary_label(screen, "allocated"),
                   fmt::format("{} in {}", format_bytes(total.allocated_bytes),
                               format_count_of(total.allocations, "block")));
  screen.paragraph(summary_label(screen, "short-lived"),
                   fmt::format("{}, freed within their thread's next 100 allocations",
                               screen.bold(format_count_of(total.churn.short_lived, "block"))));
  screen.paragraph(summary_label(screen, "regrowth"),
                   fmt::format("{} took the place of a smaller one, {} in all",
                               screen.bold(format_count_of(total.churn.growth_steps, "block")),
                               format_bytes(total.churn.copied_bytes)));
}

void write_table(Screen& screen, const Report& report) {
  using enum TextTable::Need;
  TextTable table(screen, std::string(noun_of(report.by)));
  for (const Row& row : report.rows)
    table.add_row("", row.is_other ? fmt::format("{} ({})", row.name, format_count(report.other_rows.size()))
                                   : shown_name_of(row));
  const auto usage = [&](size_t i) -> const Usage& { return report.rows[i].usage; };
  table.add_column("count", most, [&](size_t i) { return format_short_count(usage(i).allocations); });
  table.add_column("short-lived", always,
                   [&](size_t i) { return format_short_count(usage(i).churn.short_lived); });
  table.add_column("growth steps", always,
                   [&](size_t i) { return format_short_count(usage(i).churn.growth_steps); });
  table.add_column("copied", most, [&](size_t i) { return format_bytes(usage(i).churn.copied_bytes); });
  table.add_column("allocated", some, [&](size_t i) { return format_bytes(usage(i).allocated_bytes); });
  screen.gap();
  table.write();
}

/// Empty if there is none to give.
std::string advice_on(const Usage& usage) {
  if (const std::string regrowth = regrowth_text(usage);
      !regrowth.empty() && usage.churn.growth_steps >= least_for_advice)
    return regrowth + ": reserve";
  if (usage.churn.short_lived < std::max(least_for_advice, usage.allocations / 2)) return "";
  return fmt::format("{} short-lived blocks of about {}: reuse one, or use the stack",
                     format_count(usage.churn.short_lived),
                     format_bytes(usage.allocated_bytes / std::max<uint64_t>(usage.allocations, 1)));
}

void write_advice(Screen& screen, const Report& report) {
  screen.gap();
  for (const Row& row : report.rows) {
    if (row.is_other) continue;
    for (const StackUsage& stack : row.stacks) {
      const std::string advice = advice_on(stack.usage);
      if (advice.empty()) continue;
      const std::string line = Place(report.frames, stack).line();
      screen.paragraph("",
                       fmt::format("{}{}  {}", screen.bold(screen.safe(shown_name_of(row))),
                                   line.empty() || line == row.name ? "" : ' ' + screen.safe(line), advice));
    }
  }
}

}  // namespace

void write_churn(Screen& screen, const OutputJob& job) {
  const Report& report = job.report;
  if (!report.knows_churn || certainty_of(report).is_untraced) {
    write_totals(screen, job);
    screen.gap();
    return write_rows(screen, report, job.query);
  }
  write_sums(screen, report.total.usage);
  write_caveats(screen, report);
  if (report.rows.empty()) return;
  write_table(screen, report);
  write_advice(screen, report);
  if (job.query.stacks_per_row != 0) write_stacks(screen, report, job.query);
}

}  // namespace memlog
