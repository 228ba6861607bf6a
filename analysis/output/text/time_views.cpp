// The spans and cpu views.
#include <fmt/format.h>

#include <algorithm>

#include "base/certainty.h"
#include "base/names.h"
#include "base/shown_name.h"
#include "base/units.h"
#include "output/text/sections.h"
#include "output/text/table.h"
#include "output/wording.h"

namespace memlog {
namespace {

using enum TextTable::Need;

/// Past a depth that would crowd out the name, a number stands for the indent.
std::string indent_for(const Screen& screen, uint32_t depth) {
  const auto deepest = static_cast<uint32_t>(screen.columns() / 10);
  if (depth <= deepest) return spaces(2 * static_cast<int>(depth));
  return screen.dim(padded_left(fmt::format("{} ", depth), 2 * static_cast<int>(deepest)));
}

void write_samples(Screen& screen, const Report& report, const std::string& title,
                   uint64_t CpuRow::*samples) {
  std::vector<const CpuRow*> rows;
  for (const CpuRow& row : report.cpu.rows) {
    if (row.*samples > 0) rows.push_back(&row);
  }
  std::ranges::stable_sort(rows, std::greater{},
                           [&](const CpuRow* row) { return std::pair(!row->is_other, row->*samples); });
  const auto all = static_cast<double>(report.cpu.samples);
  const auto samples_of = [&](size_t row) { return static_cast<double>(rows[row]->*samples); };
  TextTable table(screen, std::string(noun_of(report.by)));
  for (const CpuRow* row : rows) table.add_row("", shown_name_of(*row));
  table.add_column("share", always, [&](size_t row) { return format_share(samples_of(row), all); });
  table.add_column("samples", most, [&](size_t row) { return format_short_count(rows[row]->*samples); });
  table.set_picture("",
                    [&](size_t row, int width) { return share_bar(screen, samples_of(row), all, width); });
  screen.gap();
  screen.line(title);
  table.write();
}

}  // namespace

void write_spans(Screen& screen, const Report& report) {
  const std::vector<SpanRow>& spans = report.spans;
  screen.gap();
  write_caveats(screen, report);
  if (!report.has_spans || spans.empty()) return screen.paragraph("", why_no_spans(report));
  TextTable table(screen, "span");
  Duration longest{};
  for (const SpanRow& span : spans) {
    table.add_row(indent_for(screen, span.depth), span.name + (span.unfinished_calls > 0 ? " *" : ""));
    longest = std::max(longest, span.total);
  }
  const auto add = [&](const char* heading, TextTable::Need need, auto SpanRow::*figure, auto format) {
    table.add_column(heading, need, [&](size_t row) { return format(spans[row].*figure); });
  };
  add("calls", most, &SpanRow::calls, format_short_count);
  add("total", always, &SpanRow::total, format_duration);
  add("self", most, &SpanRow::self, format_duration);
  if (const Certainty certainty = certainty_of(report); !certainty.is_untraced) {
    const auto bytes = [&](uint64_t value) { return certainty.bytes(value); };
    const auto count = [&](uint64_t value) { return certainty.short_count(value); };
    add("allocated", most, &SpanRow::allocated_bytes, bytes);
    add("self", some, &SpanRow::self_allocated_bytes, bytes);
    add("count", some, &SpanRow::allocations, count);
    add("self", least, &SpanRow::self_allocations, count);
  }
  if (std::ranges::any_of(spans, [](const SpanRow& span) { return span.instructions.has_value(); })) {
    add("instructions", most, &SpanRow::instructions,
        [](std::optional<uint64_t> count) { return count ? format_short_count(*count) : ""; });
  }
  constexpr int columns_for_bars = 110;
  if (screen.columns() >= columns_for_bars) {
    table.set_picture("time", [&](size_t row, int width) {
      return share_bar(screen, to_milliseconds(spans[row].total), to_milliseconds(longest), width);
    });
  }
  table.write();
  screen.gap();
  if (std::ranges::any_of(spans, &SpanRow::unfinished_calls)) {
    screen.paragraph("* ", "unfinished: still open when the log ended");
  }
  if (report.span_cost > Duration{}) {
    screen.paragraph("", fmt::format("Each span cost about {} to log, which these times include.",
                                     format_duration(report.span_cost)));
  }
}

void write_cpu(Screen& screen, const Report& report, const Query& query) {
  const CpuProfile& cpu = report.cpu;
  screen.gap();
  write_caveats(screen, report);
  if (cpu.samples == 0) return screen.paragraph("", why_no_samples(report));
  screen.list("", {screen.bold(format_count_of(cpu.samples, "sample")) + " in " +
                       format_duration(cpu.cpu_time) + " of CPU time",
                   fmt::format("{:.0f} Hz achieved, {} Hz asked for", cpu.achieved_hz(), cpu.requested_hz)});
  write_samples(screen, report, screen.bold("Running") + " (innermost)", &CpuRow::running);
  write_samples(screen, report, screen.bold("Waiting") + " (on the stack)", &CpuRow::waiting);
  for (const CpuRow& row : cpu.rows) {
    if (row.stacks.empty()) continue;
    screen.gap();
    screen.paragraph("", screen.bold(screen.safe(shown_name_of(row))));
    for (const StackUsage& stack : row.stacks) {
      screen.line("  " + format_count_of(stack.cpu_samples, "sample") + (stack.folded ? ", folded" : ""));
      write_frames(screen, report, stack, query);
    }
  }
  if (has_folded_stacks(report)) screen.footnote(folding_note);
}

}  // namespace memlog
