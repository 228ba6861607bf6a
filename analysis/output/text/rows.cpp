// The table of a memory view, and the stacks behind its rows.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/certainty.h"
#include "base/shown_name.h"
#include "base/units.h"
#include "output/chart_axis.h"
#include "output/text/sections.h"
#include "output/text/table.h"
#include "output/text_width.h"
#include "output/wording.h"
#include "views/table.h"

namespace memlog {
namespace {

using Need = TextTable::Need;

class RowTable {
 public:
  RowTable(Screen& screen, const Report& report, const Query& query)
      : screen_(screen),
        report_(report),
        query_(query),
        certainty_(certainty_of(report)),
        table_(screen, std::string(noun_of(report.by))) {}

  void write() {
    for (size_t i = 0; i < report_.rows.size(); ++i) {
      const Row& row = report_.rows[i];
      const bool counts_rows = row.is_other && !report_.other_rows.empty();
      table_.add_row(screen_.swatch(colour_of_row(i, row.is_other)),
                     counts_rows ? fmt::format("{} ({})", row.name, format_count(report_.other_rows.size()))
                                 : shown_name_of(row));
    }
    if (shows_survivors(report_.view)) {
      add_leak_columns();
    } else if (certainty_.lacks_frees) {
      add_allocation_columns();
    } else {
      add_usage_columns();
    }
    table_.set_picture(
        ChartAxis(report_).along_events() ? "by event" : "over time", [&](size_t i, int width) {
          const Row& row = report_.rows[i];
          return screen_.coloured(colour_of_row(i, row.is_other), sparkline(screen_, report_, row, width));
        });
    table_.write();
  }

 private:
  void add(std::string heading, Need need, const std::function<std::string(const Row&)>& cell) {
    table_.add_column(std::move(heading), need, [&](size_t i) { return cell(report_.rows[i]); });
  }

  /// The column that orders the rows always shows.
  [[nodiscard]] Need unless_sorted_by(SortBy sort, Need need) const {
    return report_.sort == sort ? Need::always : need;
  }

  void add_figure(std::string heading, Need need, uint64_t Usage::*figure, std::string (*format)(uint64_t)) {
    add(std::move(heading), need,
        [&](const Row& row) { return certainty_.spell(row.usage.*figure, format(row.usage.*figure)); });
  }

  void add_error(uint64_t Usage::*figure, double SamplingError::*error) {
    if (!certainty_.is_estimate) return;
    add("error", Need::most, [&](const Row& row) {
      if (!row.error || row.usage.*figure == 0) return std::string();
      return std::string(screen_.glyphs().plus_minus) +
             format_share(*row.error.*error, static_cast<double>(row.usage.*figure));
    });
  }

  void add_share(std::string heading, Need need, uint64_t Usage::*figure, uint64_t total) {
    add(std::move(heading), need, [&](const Row& row) {
      return certainty_.spell(row.usage.*figure, format_share(static_cast<double>(row.usage.*figure),
                                                              static_cast<double>(total)));
    });
  }

  void add_usage_columns() {
    const SortBy sort = report_.sort;
    if (sort == SortBy::growth || query_.from || query_.to) {
      add("growth", unless_sorted_by(SortBy::growth, Need::most),
          [&](const Row& row) { return certainty_.about(format_signed_bytes(row.usage.growth_bytes)); });
    }
    const auto steady_bytes = [](const Row& row) { return row.usage.steady_growth_bytes; };
    if (sort == SortBy::growth && std::ranges::any_of(report_.rows, steady_bytes)) {
      add("steadily", Need::always, [&](const Row& row) {
        return steady_bytes(row) == 0 ? "" : certainty_.about('+' + format_bytes(steady_bytes(row)));
      });
    }
    add("peak", unless_sorted_by(SortBy::peak, Need::most), [&](const Row& row) {
      return std::string(row.peak_is_least ? screen_.glyphs().at_least : "") +
             certainty_.spell(row.usage.peak_bytes, format_bytes(row.usage.peak_bytes));
    });
    if (sort != SortBy::allocated && sort != SortBy::count && sort != SortBy::live) {
      add_error(&Usage::peak_bytes, &SamplingError::peak_bytes);
    }
    add_share("at peak", unless_sorted_by(SortBy::at_peak, Need::most), &Usage::bytes_at_peak,
              report_.total.usage.peak_bytes);
    add_figure("allocated", unless_sorted_by(SortBy::allocated, Need::some), &Usage::allocated_bytes,
               format_bytes);
    if (sort == SortBy::allocated) add_error(&Usage::allocated_bytes, &SamplingError::allocated_bytes);
    add_figure("count", unless_sorted_by(SortBy::count, Need::most), &Usage::allocations, format_short_count);
    if (sort == SortBy::count) add_error(&Usage::allocations, &SamplingError::allocations);
    if (sort == SortBy::temporary && !certainty_.is_estimate) {
      add_figure("temporary", Need::always, &Usage::temporary, format_short_count);
    }
    add_figure(live_label(report_), unless_sorted_by(SortBy::live, Need::least), &Usage::live_bytes,
               format_bytes);
    if (sort == SortBy::live) add_error(&Usage::live_bytes, &SamplingError::live_bytes);
  }

  void add_allocation_columns() {
    add_figure("allocated", Need::always, &Usage::allocated_bytes, format_bytes);
    add_share("share", Need::some, &Usage::allocated_bytes, report_.total.usage.allocated_bytes);
    add_figure("count", unless_sorted_by(SortBy::count, Need::most), &Usage::allocations, format_short_count);
  }

  void add_leak_columns() {
    add_figure(live_label(report_), Need::always, &Usage::live_bytes, format_bytes);
    add_error(&Usage::live_bytes, &SamplingError::live_bytes);
    add_share("share", Need::least, &Usage::live_bytes, report_.total.usage.live_bytes);
    add_figure("blocks", Need::most, &Usage::live_blocks, format_short_count);
    add("oldest", Need::most,
        [](const Row& row) { return row.leak ? format_duration(row.leak->oldest_age) : ""; });
    add("mean age", Need::some,
        [](const Row& row) { return row.leak ? format_duration(row.leak->mean_age) : ""; });
  }

  Screen& screen_;
  const Report& report_;
  const Query& query_;
  Certainty certainty_;
  TextTable table_;
};

std::vector<std::string> facts_about(const StackUsage& stack, const Report& report) {
  const Usage& usage = stack.usage;
  const Certainty certainty = certainty_of(report);
  const auto bytes_in = [&](uint64_t bytes, const std::string& what, uint64_t blocks) {
    if (certainty.is_estimate && blocks == 0) return what + ": " + certainty.bytes(0);
    return fmt::format("{} {} in {}", certainty.bytes(bytes), what,
                       certainty.about(format_count_of(blocks, "block")));
  };
  std::vector<std::string> facts;
  if (usage.steady_growth_bytes != 0) facts.emplace_back("grows steadily");
  if (report.knows_churn) facts.push_back(format_count(usage.churn.short_lived) + " short-lived");
  if (const std::string regrowth = regrowth_text(usage); !regrowth.empty()) facts.push_back(regrowth);
  if (report.view == View::resident) {
    const ResidentUsage& bytes = usage.resident;
    if (bytes.pinned_bytes != 0) facts.push_back(format_bytes(bytes.pinned_bytes) + " pinned");
    facts.push_back(bytes_in(bytes.resident_bytes, "resident", usage.live_blocks));
    if (bytes.untouched_bytes != 0) facts.push_back(certainty.bytes(bytes.untouched_bytes) + " untouched");
    return facts;
  }
  if (shows_survivors(report.view) || report.view == View::holders || report.sort == SortBy::live) {
    facts.push_back(bytes_in(usage.live_bytes, live_label(report), usage.live_blocks));
    if (stack.oldest_age) facts.push_back("oldest " + format_duration(*stack.oldest_age));
    return facts;
  }
  if (report.sort == SortBy::growth)
    facts.push_back("growth " + certainty.about(format_signed_bytes(usage.growth_bytes)));
  if (report.sort == SortBy::temporary && !certainty.is_estimate)
    facts.push_back(format_count(usage.temporary) + " temporary");
  if (report.sort == SortBy::at_peak) facts.push_back(certainty.bytes(usage.bytes_at_peak) + " at peak");
  if (report.sort == SortBy::peak)
    facts.push_back((stack.peak_is_least ? "peak at least " : "peak ") + certainty.bytes(usage.peak_bytes));
  facts.push_back(bytes_in(usage.allocated_bytes, "allocated", usage.allocations));
  return facts;
}

}  // namespace

void write_steady_growers(Screen& screen, const Report& report) {
  constexpr size_t most_named = 10;
  std::vector<std::string> growers;
  size_t count = 0;
  for (const auto* rows : {&report.rows, &report.other_rows}) {
    for (const Row& row : *rows) {
      if (row.is_other || !row.leak || !row.leak->grows_steadily || ++count > most_named) continue;
      growers.push_back(screen.fitted(shown_name_of(row), screen.columns() / 2));
    }
  }
  if (count > most_named) growers.push_back(format_count(count - most_named) + " more");
  screen.gap();
  screen.list(screen.alarming("growing steadily:") + ' ', growers);
}

void write_stacks(Screen& screen, const Report& report, const Query& query) {
  bool shows_folded = false;
  for (size_t i = 0; i < report.rows.size(); ++i) {
    const Row& row = report.rows[i];
    if (row.is_other) continue;
    if (std::ranges::all_of(row.stacks, [](const StackUsage& stack) { return stack.frames.empty(); }))
      continue;
    screen.gap();
    screen.paragraph(screen.swatch(colour_of_row(i, row.is_other)),
                     screen.bold(screen.safe(shown_name_of(row))));
    for (const StackUsage& stack :
         std::span(row.stacks).first(std::min(row.stacks.size(), query.stacks_per_row))) {
      std::vector<std::string> facts = facts_about(stack, report);
      if (stack.folded) facts.emplace_back("folded");
      shows_folded |= stack.folded;
      screen.list("  ", facts);
      write_frames(screen, report, stack, query);
    }
  }
  if (shows_folded) screen.footnote(folding_note);
}

void write_rows(Screen& screen, const Report& report, const Query& query) {
  if (report.rows.empty() || leaks_are_unknown(report)) return;
  RowTable(screen, report, query).write();
  write_steady_growers(screen, report);
  write_stacks(screen, report, query);
}

}  // namespace memlog
