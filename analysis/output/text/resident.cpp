// The resident view: the parts of RSS, the rows, and what would help.
#include <fmt/format.h>

#include <algorithm>

#include "base/certainty.h"
#include "base/names.h"
#include "base/shown_name.h"
#include "base/units.h"
#include "output/resident_output.h"
#include "output/text/sections.h"
#include "output/text/snapshots.h"
#include "output/text/table.h"
#include "views/resident/parts.h"

namespace memlog {
namespace {

using Need = TextTable::Need;

/// Under the part, its largest places, if the part is large enough to wonder about.
std::vector<const ResidentPlace*> notable_places(const Residency& residency, ResidentPart part) {
  constexpr size_t most_places = 3;
  std::vector<const ResidentPlace*> places;
  for (const ResidentPlace& place : residency.places) {
    if (place.part == part && place.size_bytes >= residency.rss_bytes / 20 && places.size() < most_places)
      places.push_back(&place);
  }
  return places;
}

void write_parts(Screen& screen, const Report& report) {
  const Residency& residency = *report.residency;
  const auto whole = static_cast<double>(residency.rss_bytes);
  TextTable table(screen, "part");
  std::vector<uint64_t> sizes;
  std::vector<std::string> texts;
  for (const ResidentPartKind& part : resident_parts) {
    const uint64_t size_bytes = residency.parts.*part.member;
    const bool is_unknown = part.needs_every_block() && !knows_pinned(report);
    const bool is_estimate = part.part == ResidentPart::live || part.part == ResidentPart::other;
    table.add_row("", fmt::format("{:<8}{}", part.name, part.meaning), TextTable::Keep::start);
    sizes.push_back(size_bytes);
    texts.push_back(is_unknown    ? "unknown"
                    : is_estimate ? certainty_of(report).about(format_bytes(size_bytes))
                                  : format_bytes(size_bytes));
    for (const ResidentPlace* place : notable_places(residency, part.part)) {
      table.add_row(spaces(10), place->name);
      sizes.push_back(place->size_bytes);
      texts.push_back(screen.dim(format_bytes(place->size_bytes)));
    }
  }
  table.add_column("size", Need::always, [&](size_t i) { return texts[i]; });
  table.add_column("share", Need::least, [&](size_t i) {
    return texts[i] == "unknown" ? "" : format_share(static_cast<double>(sizes[i]), whole);
  });
  table.set_picture("", [&](size_t i, int width) {
    return share_bar(screen, static_cast<double>(sizes[i]), whole, width);
  });
  table.write();
}

void write_processes(Screen& screen, const Residency& residency, size_t most_lines) {
  if (residency.processes.size() < 2) return;
  const size_t count = std::min(residency.processes.size(), most_lines);
  TextTable table(screen, "process");
  for (size_t i = 0; i < count; ++i)
    table.add_row("", fmt::format("{} {}", residency.processes[i].pid, residency.processes[i].program));
  table.add_column("RSS", Need::always,
                   [&](size_t i) { return format_bytes(residency.processes[i].rss_bytes); });
  for (const ResidentPartKind& part : resident_parts) {
    table.add_column(
        std::string(part.name), part.part <= ResidentPart::free ? Need::most : Need::least, [&](size_t i) {
          const ResidentProcess& process = residency.processes[i];
          return part.needs_every_block() && !process.knows_blocks ? "unknown"
                                                                   : format_bytes(process.parts.*part.member);
        });
  }
  screen.gap();
  table.write();
  if (count < residency.processes.size())
    screen.line(screen.dim(
        fmt::format("and {} more: --top 0 lists all", format_count(residency.processes.size() - count))));
}

void write_table(Screen& screen, const Report& report) {
  if (report.rows.empty()) return;
  const Certainty certainty = certainty_of(report);
  TextTable table(screen, std::string(noun_of(report.by)));
  for (size_t i = 0; i < report.rows.size(); ++i) {
    const Row& row = report.rows[i];
    table.add_row(screen.swatch(colour_of_row(i, row.is_other)),
                  row.is_other ? fmt::format("{} ({})", row.name, format_count(report.other_rows.size()))
                               : shown_name_of(row));
  }
  const auto add = [&](const char* heading, uint64_t ResidentUsage::*figure) {
    table.add_column(heading, Need::always, [&](size_t i) {
      return certainty.about(format_bytes(report.rows[i].usage.resident.*figure));
    });
  };
  if (knows_pinned(report)) add("pinned", &ResidentUsage::pinned_bytes);
  add("resident", &ResidentUsage::resident_bytes);
  add("untouched", &ResidentUsage::untouched_bytes);
  table.add_column("blocks", Need::most,
                   [&](size_t i) { return certainty.short_count(report.rows[i].usage.live_blocks); });
  table.write();
}

/// The table is in the order of what is pinned, so these may be far down in it, or in `other`.
void write_untouched(Screen& screen, const Report& report) {
  constexpr size_t most_named = 5;
  const uint64_t notable_bytes = std::max<uint64_t>(report.total.usage.live_bytes / 20, 1 << 20);
  std::vector<const Row*> rows;
  for (const auto* list : {&report.rows, &report.other_rows}) {
    for (const Row& row : *list) {
      if (!row.is_other && row.usage.resident.untouched_bytes >= notable_bytes) rows.push_back(&row);
    }
  }
  std::ranges::stable_sort(rows, std::greater{},
                           [](const Row* row) { return row->usage.resident.untouched_bytes; });
  rows.resize(std::min(rows.size(), most_named));
  std::vector<std::string> items;
  items.reserve(rows.size());
  for (const Row* row : rows) {
    items.push_back(fmt::format("{}, {} of {}", screen.fitted(shown_name_of(*row), screen.columns() / 2),
                                certainty_of(report).bytes(row->usage.resident.untouched_bytes),
                                certainty_of(report).bytes(row->usage.live_bytes)));
  }
  screen.gap();
  screen.list(screen.bold("never touched, so not in RSS:") + ' ', items);
}

}  // namespace

void write_resident(Screen& screen, const Report& report, const Query& query) {
  constexpr size_t most_process_lines = 8;
  screen.gap();
  write_snapshot_line(screen, report);
  write_snapshot_notes(screen, report);
  if (!report.residency) return;
  const Residency& residency = *report.residency;
  std::vector<std::string> facts{screen.bold(format_bytes(residency.rss_bytes))};
  if (residency.processes.size() > 1)
    facts.front() += " in " + format_count_of(residency.processes.size(), "process", "processes");
  if (const std::string peak = peak_rss_text(report); !peak.empty()) facts.push_back("peak " + peak);
  if (residency.arenas > 1) facts.push_back(format_count_of(residency.arenas, "arena"));
  screen.list(summary_label(screen, "RSS"), facts);
  for (const std::string& sentence : residency.limits)
    screen.paragraph(summary_label(screen, "note"), sentence);
  screen.gap();
  write_parts(screen, report);
  write_processes(screen, residency, query.top == 0U ? SIZE_MAX : most_process_lines);
  screen.gap();
  write_table(screen, report);
  write_untouched(screen, report);
  screen.gap();
  if (!residency.advice.empty()) screen.line(screen.bold("What would help"));
  for (const ResidentAdvice& advice : residency.advice) screen.paragraph("  - ", screen.safe(advice.text));
  write_stacks(screen, report, query);
}

}  // namespace memlog
