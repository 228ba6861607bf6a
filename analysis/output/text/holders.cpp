// The holders view: the roots with their chains, and which of them grew.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/shown_name.h"
#include "base/units.h"
#include "output/text/sections.h"
#include "output/text/snapshots.h"
#include "output/text/table.h"

namespace memlog {
namespace {

using Need = TextTable::Need;

std::string amount(uint64_t bytes, uint64_t blocks) {
  return fmt::format("{} in {}", format_bytes(bytes), format_count_of(blocks, "block"));
}

const std::string& short_name_of(const Held& held) {
  return held.type.empty() ? shown_name_of(held) : held.type;
}

/// The root's heaviest chain, for as long as each link has most of the one before.
void write_chain(Screen& screen, std::string_view label, const Row& row) {
  std::string text = screen.bold(screen.safe(row.name));
  uint64_t bytes = row.usage.live_bytes;
  for (const std::vector<Held>* links = &row.holder->children; !links->empty();
       links = &links->front().children) {
    if (links->front().retained_bytes < bytes / 2) break;
    bytes = links->front().retained_bytes;
    text += fmt::format(" {} {}", screen.glyphs().arrow, screen.safe(short_name_of(links->front())));
  }
  screen.paragraph(summary_label(screen, label), text + ", " + format_bytes(bytes));
}

void write_summary(Screen& screen, const Report& report) {
  screen.gap();
  if (report.reachability) {
    const Usage& usage = report.total.usage;
    screen.paragraph(summary_label(screen, "held"), screen.bold(amount(usage.live_bytes, usage.live_blocks)));
    if (!report.rows.empty() && report.sort == SortBy::live)
      write_chain(screen, "most by", report.rows.front());
    if (const Reachability& all = *report.reachability; all.unreached_blocks != 0) {
      screen.paragraph(summary_label(screen, "no holder"),
                       amount(all.unreached_bytes, all.unreached_blocks) + ": see --view leaks");
    }
  } else {
    screen.paragraph(summary_label(screen, "holders"), "unknown");
  }
  write_snapshot_line(screen, report);
  write_snapshot_notes(screen, report);
}

void write_growth(Screen& screen, const HolderGrowth& growth, const Query& query) {
  const size_t most = query.top == 0U ? SIZE_MAX : query.top.value_or(5);
  std::vector<HolderGrowth::Change> rows = growth.rows;
  std::erase_if(rows, [](const HolderGrowth::Change& row) { return row.after_bytes < row.before_bytes; });
  rows.resize(std::min(rows.size(), most));
  screen.gap();
  screen.paragraph(
      "", fmt::format("From {} to {}{}", snapshot_text(screen, growth.from), snapshot_text(screen, growth.to),
                      rows.empty() ? ", no holder grew." : ":"));
  if (rows.empty()) return;
  TextTable table(screen, "holder");
  for (const HolderGrowth::Change& row : rows) table.add_row("", row.name);
  table.add_column("grew by", Need::always, [&](size_t i) {
    return format_signed_bytes(static_cast<int64_t>(rows[i].after_bytes - rows[i].before_bytes));
  });
  table.add_column("from", Need::some, [&](size_t i) { return format_bytes(rows[i].before_bytes); });
  table.add_column("to", Need::some, [&](size_t i) { return format_bytes(rows[i].after_bytes); });
  table.write();
  if (!growth.to.shown)
    screen.paragraph(
        "", fmt::format("The table below is of the exit. --at {} shows what these held.", growth.to.number));
}

class HolderTable {
 public:
  HolderTable(Screen& screen, const OutputJob& job)
      : screen_(screen), report_(job.report), shows_all_(job.query.top == 0U), table_(screen, "holder") {}

  void write() {
    for (const Row& row : report_.rows) {
      table_.add_row("", row.is_other
                             ? fmt::format("{} ({})", row.name, format_count(report_.other_rows.size()))
                             : row.name);
      lines_.push_back({row.usage.live_bytes, row.usage.live_blocks, true});
      if (row.holder) add_links(row.holder->children, row.usage.live_bytes, "", 1);
    }
    const auto total = static_cast<double>(report_.total.usage.live_bytes);
    table_.add_column("retained", Need::always,
                      [&](size_t i) { return styled(i, format_bytes(lines_[i].bytes)); });
    table_.add_column("share", Need::least, [&](size_t i) {
      return styled(i, format_share(static_cast<double>(lines_[i].bytes), total));
    });
    table_.add_column("blocks", Need::most,
                      [&](size_t i) { return styled(i, format_short_count(lines_[i].blocks)); });
    table_.write();
  }

 private:
  struct Line {
    uint64_t bytes;
    uint64_t blocks;
    bool is_root;
  };

  [[nodiscard]] std::string styled(size_t line, const std::string& text) const {
    return lines_[line].is_root ? text : screen_.dim(text);
  }

  void add_links(const std::vector<Held>& links, uint64_t root_bytes, const std::string& indent,
                 size_t level) {
    constexpr size_t most_links = 3;
    constexpr size_t most_levels = 6;
    // A small root gets one line, which says what it holds.
    const uint64_t least_bytes = std::max(root_bytes / 10, report_.total.usage.live_bytes / 100);
    const auto is_shown = [&](size_t i) {
      if (i == links.size() || shows_all_) return i != links.size();
      if (links[i].is_other || i == most_links || level > most_levels) return false;
      return (level == 1 && i == 0) || links[i].retained_bytes >= least_bytes;
    };
    for (size_t i = 0; is_shown(i); ++i) {
      const Held& link = links[i];
      const bool is_last = !is_shown(i + 1);
      const Glyphs& glyphs = screen_.glyphs();
      table_.add_row(screen_.dim(indent + std::string(is_last ? glyphs.last_branch : glyphs.branch)),
                     link.type.empty() || link.type == link.name
                         ? shown_name_of(link)
                         : fmt::format("{} ({})", link.type, shown_name_of(link)));
      lines_.push_back({link.retained_bytes, link.retained_blocks, false});
      add_links(link.children, root_bytes, indent + std::string(is_last ? " " : glyphs.vertical) + ' ',
                level + 1);
    }
  }

  Screen& screen_;
  const Report& report_;
  bool shows_all_;
  TextTable table_;
  std::vector<Line> lines_;
};

}  // namespace

void write_holders(Screen& screen, const OutputJob& job) {
  const Report& report = job.report;
  write_summary(screen, report);
  if (report.holder_growth) write_growth(screen, *report.holder_growth, job.query);
  if (report.rows.empty()) return;
  screen.gap();
  HolderTable(screen, job).write();
  for (const Row& row : report.rows) {
    if (!row.holder || row.holder->shared_by.empty()) continue;
    screen.gap();
    screen.paragraph("", screen.safe(fmt::format(
                             "`shared` would stay if any one root let go. Among those that reach it: {}.",
                             fmt::join(row.holder->shared_by, ", "))));
  }
  write_stacks(screen, report, job.query);
}

}  // namespace memlog
