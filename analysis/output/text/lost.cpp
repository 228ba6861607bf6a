// The leaks view with a snapshot: what is lost, and then what was merely never freed.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/certainty.h"
#include "base/names.h"
#include "base/shown_name.h"
#include "base/units.h"
#include "output/text/sections.h"
#include "output/text/snapshots.h"
#include "output/text/table.h"
#include "output/wording.h"
#include "views/parts/usage.h"

namespace memlog {
namespace {

using Need = TextTable::Need;

std::string amount(uint64_t bytes, uint64_t blocks) {
  return fmt::format("{} in {}", format_bytes(bytes), format_count_of(blocks, "block"));
}

std::string bytes_or_blank(uint64_t bytes) { return bytes != 0 ? format_bytes(bytes) : ""; }

uint64_t indirect_bytes_of(const Unreachable& lost) {
  return lost.bytes - lost.direct_bytes - lost.cycle_bytes;
}
uint64_t kept_bytes_of(const Usage& usage) { return usage.live_bytes - usage.unreachable.bytes; }
uint64_t kept_blocks_of(const Usage& usage) { return usage.live_blocks - usage.unreachable.blocks; }

std::vector<std::string> facts_about(const Unreachable& lost, std::string first) {
  std::vector<std::string> facts{std::move(first)};
  const auto add = [&](uint64_t bytes, std::string_view what) {
    if (bytes != 0)
      facts.push_back(bytes == lost.bytes ? std::string(what)
                                          : fmt::format("{} {}", format_bytes(bytes), what));
  };
  add(lost.direct_bytes, "direct");
  add(lost.cycle_bytes, "on cycles");
  add(indirect_bytes_of(lost), "indirect");
  return facts;
}

class LostWriter {
 public:
  LostWriter(Screen& screen, const OutputJob& job)
      : screen_(screen), query_(job.query), report_(job.report), reachability_(*job.report.reachability) {}

  void write() {
    write_summary();
    const std::vector<const Row*> lost =
        rows_with([](const Usage& usage) { return usage.unreachable.blocks; });
    write_lost_table(lost);
    write_cycles();
    write_stacks(lost);
    write_kept();
  }

 private:
  template <class Count>
  [[nodiscard]] std::vector<const Row*> rows_with(Count count) const {
    std::vector<const Row*> rows;
    for (const auto* list : {&report_.rows, &report_.other_rows}) {
      for (const Row& row : *list) {
        if (!row.is_other && count(row.usage) != 0) rows.push_back(&row);
      }
    }
    return rows;
  }

  /// Each of the two tables may have as many rows as the report was asked for.
  [[nodiscard]] size_t most_rows() const {
    return report_.other_rows.empty() ? report_.rows.size() : report_.rows.size() - 1;
  }

  /// The rows that there is room for, and then the sum of the rest.
  std::vector<Usage> add_rows(TextTable& table, const std::vector<const Row*>& rows) const {
    std::vector<Usage> usages;
    for (const Row* row : rows) {
      if (usages.size() < most_rows()) {
        table.add_row("", shown_name_of(*row));
        usages.push_back(row->usage);
        continue;
      }
      if (usages.size() == most_rows()) {
        table.add_row("", fmt::format("other ({})", format_count(rows.size() - most_rows())));
        usages.emplace_back();
      }
      add_usage(usages.back(), row->usage);
    }
    return usages;
  }

  void write_summary() {
    const Usage& usage = report_.total.usage;
    const Unreachable& lost = usage.unreachable;
    const bool is_least = reachability_.is_least || reachability_.unjudged_processes != 0;
    screen_.gap();
    const std::string first =
        lost.blocks == 0 ? screen_.bold(is_least ? "none found" : "none")
                         : (is_least ? "at least " : "") + screen_.alarming(amount(lost.bytes, lost.blocks));
    screen_.list(summary_label(screen_, "unreachable"), facts_about(lost, first));

    std::vector<std::string> rest{amount(kept_bytes_of(usage), kept_blocks_of(usage)) +
                                  (lost.blocks != 0 ? " besides" : "")};
    if (report_.suppressed_blocks != 0)
      rest.push_back(amount(report_.suppressed_bytes, report_.suppressed_blocks) + " suppressed");
    screen_.list(summary_label(screen_, live_label(report_)), rest);
    write_snapshot_line(screen_, report_);
    write_snapshot_notes(screen_, report_);
    if (reachability_.freed_later_blocks != 0) {
      screen_.paragraph(
          summary_label(screen_, ""),
          fmt::format("Not counted: {} to which no pointer was found, and which the program freed later. "
                      "It may encode its pointers, or keep them outside its memory.",
                      amount(reachability_.freed_later_bytes, reachability_.freed_later_blocks)));
    }
    write_caveats(screen_, report_);
  }

  void write_lost_table(const std::vector<const Row*>& rows) {
    if (rows.empty()) return;
    screen_.gap();
    TextTable table(screen_, std::string(noun_of(report_.by)));
    const std::vector<Usage> usages = add_rows(table, rows);
    const auto lost = [&](size_t i) { return usages[i].unreachable; };
    table.add_column("unreachable", Need::always, [&](size_t i) { return format_bytes(lost(i).bytes); });
    table.add_column("blocks", Need::most, [&](size_t i) { return format_short_count(lost(i).blocks); });
    const auto add_part = [&](const char* heading, Need need, auto part) {
      if (std::invoke(part, report_.total.usage.unreachable) == 0) return;
      table.add_column(heading, need, [&](size_t i) { return bytes_or_blank(std::invoke(part, lost(i))); });
    };
    add_part("direct", Need::most, &Unreachable::direct_bytes);
    add_part("on cycles", Need::some, &Unreachable::cycle_bytes);
    add_part("indirect", Need::some, indirect_bytes_of);
    table.write();
  }

  void write_cycles() {
    const size_t most = query_.top == 0U ? SIZE_MAX : 5;
    const std::vector<LostCycle>& cycles = reachability_.cycles;
    for (size_t i = 0; i < std::min(cycles.size(), most); ++i) {
      const LostCycle& cycle = cycles[i];
      screen_.gap();
      screen_.paragraph(
          "", fmt::format("{} {} each other, {}:", screen_.bold(format_count_of(cycle.cycles, "cycle")),
                          "of blocks that point at", amount(cycle.bytes, cycle.blocks)));
      for (size_t j = 0; j < std::min(cycle.members.size(), most); ++j) write_member(cycle.members[j]);
      if (cycle.members.size() > most)
        screen_.line("    " + screen_.dim(format_count_of(cycle.members.size() - most, "more kind")));
    }
    if (cycles.size() > most)
      screen_.paragraph("", format_count_of(cycles.size() - most, "more kind") + " of cycle: see --top 0.");
  }

  void write_member(const CycleMember& member) {
    const std::string& tag = member.shown_tag.empty() ? member.tag : member.shown_tag;
    std::string place = member.type.empty() ? "" : "from " + tag;
    if (member.line != member.tag) place += (place.empty() ? "" : ", ") + member.line;
    const int room = screen_.columns() / 2 - 3;
    screen_.line(fmt::format("    {}  {}", screen_.fitted(member.type.empty() ? tag : member.type, room),
                             screen_.dim(screen_.fitted(place, room))));
  }

  void write_stacks(const std::vector<const Row*>& rows) {
    for (const Row* row : rows) {
      bool has_heading = false;
      for (const StackUsage& stack : row->stacks) {
        const Unreachable& lost = stack.usage.unreachable;
        if (lost.blocks == 0 || stack.frames.empty()) continue;
        write_stack(*row, stack, facts_about(lost, amount(lost.bytes, lost.blocks) + " unreachable"),
                    has_heading);
      }
    }
  }

  void write_stack(const Row& row, const StackUsage& stack, std::vector<std::string> facts,
                   bool& has_heading) {
    if (!std::exchange(has_heading, true)) {
      screen_.gap();
      screen_.paragraph("", screen_.bold(screen_.safe(shown_name_of(row))));
    }
    if (stack.folded) facts.emplace_back("folded");
    screen_.list("  ", facts);
    write_frames(screen_, report_, stack, query_);
    shows_folded_ |= stack.folded;
  }

  void write_kept() {
    std::vector<const Row*> rows = rows_with(kept_blocks_of);
    if (!rows.empty()) {
      if (report_.sort == SortBy::live)
        std::ranges::stable_sort(rows, std::greater{},
                                 [](const Row* row) { return kept_bytes_of(row->usage); });
      const bool is_all_judged = !reachability_.is_least && reachability_.unjudged_processes == 0 &&
                                 reachability_.freed_later_blocks == 0 &&
                                 std::ranges::all_of(report_.snapshots, [](const SnapshotEntry& entry) {
                                   return entry.at_exit || !entry.shown;
                                 });
      screen_.gap();
      screen_.paragraph(
          "", is_all_judged ? "Not lost: the program still had pointers to these. --view holders says where."
                            : "Not known to be lost. --view holders says who held them at the snapshot.");
      TextTable table(screen_, std::string(noun_of(report_.by)));
      const std::vector<Usage> usages = add_rows(table, rows);
      table.add_column(live_label(report_), Need::always,
                       [&](size_t i) { return format_bytes(kept_bytes_of(usages[i])); });
      table.add_column("blocks", Need::most,
                       [&](size_t i) { return format_short_count(kept_blocks_of(usages[i])); });
      table.write();
      write_steady_growers(screen_, report_);
      if (query_.stacks_per_row > 1) write_kept_stacks(rows);
    }
    if (shows_folded_) screen_.footnote(folding_note);
  }

  void write_kept_stacks(const std::vector<const Row*>& rows) {
    for (const Row* row : rows) {
      bool has_heading = false;
      for (const StackUsage& stack : row->stacks) {
        if (kept_blocks_of(stack.usage) == 0 || stack.frames.empty()) continue;
        write_stack(
            *row, stack,
            {amount(kept_bytes_of(stack.usage), kept_blocks_of(stack.usage)) + ' ' + live_label(report_)},
            has_heading);
      }
    }
  }

  Screen& screen_;
  const Query& query_;
  const Report& report_;
  const Reachability& reachability_;
  bool shows_folded_ = false;
};

}  // namespace

void write_lost(Screen& screen, const OutputJob& job) { LostWriter(screen, job).write(); }

}  // namespace memlog
