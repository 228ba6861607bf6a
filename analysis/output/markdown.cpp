// GitHub's Markdown, for a reviewer: the verdict first, then what changed and where, then the text report.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/escape.h"
#include "base/names.h"
#include "base/place.h"
#include "base/shown_name.h"
#include "base/units.h"
#include "compare/snapshot.h"
#include "output/change_wording.h"
#include "output/formats.h"
#include "output/wording.h"
#include "views/table.h"

namespace memlog {
namespace {

using Cells = std::vector<std::string>;

/// A comment on a pull request has room for 65,536 characters.
constexpr size_t default_top = 10;
constexpr size_t most_breaches = 10;
constexpr size_t most_title_bytes = 200;

std::string_view sign_of(Verdict::Outcome outcome) {
  using enum Verdict::Outcome;
  return outcome == kept ? "✅" : outcome == broken ? "❌" : "⚠️";
}

/// Whether the usual figures say what the view is about, and each row has a line.
bool has_lines(View view) { return shows_timelines(view) && !kind_of(view).hears_churn; }

class Markdown {
 public:
  Markdown(const OutputJob& job, std::ostream& out) : job_(job), text_job_(job), out_(out) {
    if (!has_lines(job.query.view)) return;
    const Report& all = job.answers.back()->report;
    text_job_.answers.pop_back();
    for (const Row& row : all.rows) {
      if (!row.stacks.empty())
        lines_.emplace(valid_utf8(row.name), Place(all.frames, row.stacks.front()).line());
    }
  }

  void write() {
    write_heading();
    write_verdicts();
    write_findings();
    if (job_.comparison != nullptr) {
      write_totals(*job_.comparison);
      write_changes(*job_.comparison);
    } else if (has_lines(job_.query.view) && !leaks_are_unknown(job_.report)) {
      write_rows();
    }
    write_warnings();
    write_text_report();
  }

 private:
  void paragraph(const std::string& markdown) { out_ << '\n' << markdown << '\n'; }

  /// `alignments` has an `l` or an `r` for each column.
  void table(const Cells& headings, std::string_view alignments, const std::vector<Cells>& rows) {
    const auto line = [&](const Cells& cells) { out_ << fmt::format("| {} |\n", fmt::join(cells, " | ")); };
    out_ << '\n';
    line(headings);
    for (const char alignment : alignments) out_ << (alignment == 'r' ? "|--:" : "|:--");
    out_ << "|\n";
    std::ranges::for_each(rows, line);
  }

  [[nodiscard]] std::string line_cell(const std::string& row) const {
    const auto found = lines_.find(valid_utf8(row));
    return found == lines_.end() ? "" : markdown_cell_code(found->second);
  }

  void write_heading() {
    const Verdict::Outcome worst = worst_of(job_.verdicts);
    if (job_.verdicts.empty()) {
      out_ << "## Memory\n";
    } else {
      out_ << fmt::format("## {} Memory budget {}\n", sign_of(worst), name_of(worst));
    }
    std::string title = title_of(job_.report);
    if (title.size() > most_title_bytes) title = title.substr(0, title.rfind(' ', most_title_bytes)) + " …";
    Cells facts{markdown_code(title), "ran " + duration_text(job_.report)};
    if (const std::string ending = ending_of(job_.report); !ending.empty())
      facts.push_back("**" + markdown_text(ending) + "**");
    if (job_.query.view != View::heap) facts.push_back(fmt::format("{} view", name_of(job_.query.view)));
    for (const std::string& flag : selection_of(job_.query)) facts.push_back(markdown_code(flag));
    if (job_.comparison != nullptr) facts.push_back("against " + markdown_code(job_.comparison->baseline));
    paragraph(fmt::to_string(fmt::join(facts, " · ")));
  }

  void write_verdicts() {
    if (job_.verdicts.empty()) return;
    std::vector<Cells> rows;
    for (const Verdict& verdict : job_.verdicts) {
      rows.push_back({fmt::format("{} {}", sign_of(verdict.outcome()), name_of(verdict.outcome())),
                      markdown_code(verdict.flag + ' ' + verdict.limit),
                      markdown_text(verdict.refusal.empty() ? verdict.judged : verdict.refusal)});
    }
    table({"", "budget", "judged"}, "lll", rows);
    for (const Verdict& verdict : job_.verdicts) {
      if (verdict.breaches.empty()) continue;
      const size_t shown = std::min(verdict.breaches.size(), most_breaches);
      out_ << '\n';
      for (size_t i = 0; i < shown; ++i) out_ << "- " << markdown_text(verdict.breaches[i]) << '\n';
      if (shown < verdict.breaches.size())
        out_ << "- and " << format_count(verdict.breaches.size() - shown) << " more\n";
    }
  }

  void write_findings() {
    if (job_.report.findings.empty()) return;
    out_ << "\n**Findings**\n\n";
    for (const Finding& finding : job_.report.findings)
      out_ << fmt::format("- {} More: {}\n", markdown_text(finding.text),
                          markdown_code(command_for(finding, job_)));
  }

  void write_totals(const Comparison& comparison) {
    std::vector<Cells> rows;
    for (const Measure& measure : measures) {
      if (!comparison.knows(measure)) continue;
      const std::string difference = difference_text(comparison, comparison.total, measure);
      rows.push_back({std::string(comparison.label_of(measure)),
                      markdown_text(figure_text(comparison.before, comparison.total.before, measure)),
                      markdown_text(figure_text(comparison.after, comparison.total.after, measure)),
                      markdown_text(difference.empty() ? comparison.no_change() : difference)});
    }
    if (!rows.empty()) table({"total", "baseline", "now", "change"}, "lrrr", rows);
    if (!comparison.renamed.empty()) paragraph("Renamed: " + markdown_text(renamed_text(comparison)) + '.');
    for (const std::string& caveat : comparison.caveats()) paragraph(markdown_text(caveat));
  }

  [[nodiscard]] bool broke(const Change& change) const {
    return std::ranges::any_of(job_.verdicts, [&](const Verdict& verdict) {
      return std::ranges::find(verdict.rows, change.name) != verdict.rows.end();
    });
  }

  void write_changes(const Comparison& comparison) {
    if (comparison.before.is_untraced || comparison.after.is_untraced) return;
    const std::string noun(comparison.is_of_holders ? "holder" : noun_of(job_.report.by));
    std::vector<const Change*> changes = comparison.sure_changes();
    if (changes.empty()) return paragraph(nothing_changed(comparison, noun));
    std::stable_partition(changes.begin(), changes.end(),
                          [&](const Change* change) { return broke(*change); });
    if (const size_t top = job_.query.top.value_or(default_top); top != 0 && top < changes.size())
      changes.resize(top);

    const std::vector<Measure> columns = changed_measures(comparison, changes);
    Cells headings{noun};
    for (const Measure& measure : columns) headings.emplace_back(comparison.label_of(measure));
    headings.emplace_back("heaviest line");
    std::vector<Cells> rows;
    for (const Change* change : changes) {
      const std::string origin = origin_of(comparison, *change);
      Cells& cells = rows.emplace_back();
      cells.push_back((broke(*change) ? "❌ " : "") + markdown_cell_code(shown_name_of(*change)) +
                      (origin.empty() ? "" : " (" + markdown_text(origin) + ')'));
      for (const Measure& measure : columns)
        cells.push_back(markdown_text(difference_text(comparison, *change, measure)));
      cells.push_back(line_cell(change->name));
    }
    table(headings, 'l' + std::string(columns.size(), 'r') + 'l', rows);
    if (const Cells rest = rest_of(comparison, changes.size()); !rest.empty())
      paragraph(fmt::to_string(fmt::join(rest, " · ")));
  }

  void write_rows() {
    const Report& report = job_.report;
    const Certainty certainty = certainty_of(report);
    if (certainty.is_untraced) return;
    Cells headings{std::string(noun_of(report.by))};
    std::vector<Cells> rows{{"**total**"}};
    for (const Row& row : report.rows) {
      rows.push_back({row.is_other ? format_count(report.other_rows.size()) + " others"
                                   : markdown_cell_code(shown_name_of(row))});
    }
    const auto add_column = [&](std::string heading, const auto& cell_of) {
      headings.push_back(std::move(heading));
      for (size_t i = 0; i < rows.size(); ++i)
        rows[i].push_back(markdown_text(cell_of(i == 0 ? report.total : report.rows[i - 1])));
    };
    if (!shows_survivors(report.view)) {
      if (!certainty.lacks_frees) {
        add_column("peak", [&](const Row& row) {
          return (row.peak_is_least ? "≥" : "") + certainty.bytes(row.usage.peak_bytes);
        });
      }
      add_column("allocated", [&](const Row& row) { return certainty.bytes(row.usage.allocated_bytes); });
      add_column("allocations", [&](const Row& row) { return certainty.short_count(row.usage.allocations); });
    }
    if (report.reachability)
      add_column("unreachable", [&](const Row& row) { return format_bytes(row.usage.unreachable.bytes); });
    if (!certainty.lacks_frees)
      add_column(live_label(report), [&](const Row& row) { return certainty.bytes(row.usage.live_bytes); });
    const std::string alignments = 'l' + std::string(headings.size() - 1, 'r') + 'l';
    headings.emplace_back("heaviest line");
    for (size_t i = 0; i < rows.size(); ++i)
      rows[i].push_back(i == 0 || report.rows[i - 1].is_other ? "" : line_cell(report.rows[i - 1].name));
    table(headings, alignments, rows);
    for (const auto& [label, sentence] : caveats_of(report)) paragraph(markdown_text(sentence));
  }

  void write_warnings() {
    Cells warnings = job_.report.warnings;
    if (job_.comparison != nullptr)
      warnings.insert(warnings.end(), job_.comparison->warnings.begin(), job_.comparison->warnings.end());
    for (const std::string& warning : warnings) paragraph("> **Warning:** " + markdown_text(warning));
  }

  /// Folded away, unless it is all that there is.
  void write_text_report() {
    const bool is_all = job_.comparison == nullptr && !has_lines(job_.query.view);
    text_job_.comparison = nullptr;
    text_job_.verdicts.clear();
    paragraph(fmt::format("<details{}><summary>The whole report</summary>", is_all ? " open" : ""));
    paragraph(markdown_block(plain_text_lines(text_job_)));
    paragraph("</details>");
  }

  const OutputJob& job_;
  OutputJob text_job_;
  std::ostream& out_;
  std::map<std::string, std::string> lines_;  ///< By a row's name as a baseline spells it.
};

}  // namespace

/// A row that changed may be far from the top, and needs its line too.
std::vector<Question> ask_for_markdown(const Query& query) {
  std::vector<Question> questions = ask_for_text(query);
  if (!has_lines(query.view)) return questions;
  Question& lines =
      questions.emplace_back(Question{.query = query, .most_replayed_events = 0, .needs_timelines = false});
  lines.query.top = 0;
  lines.query.stacks_per_row = 1;
  return questions;
}

void write_markdown(const OutputJob& job, std::ostream& out) { Markdown(job, out).write(); }

}  // namespace memlog
