// The text report: which of its sections come, and in what order.
#include <fmt/format.h>

#include <algorithm>

#include <sstream>
#include "base/certainty.h"
#include "base/names.h"
#include "base/units.h"
#include "compare/comparison.h"
#include "output/formats.h"
#include "output/text/sections.h"
#include "output/text/snapshots.h"
#include "output/wording.h"
#include "query/findings.h"
#include "views/table.h"

namespace memlog {
namespace {

constexpr size_t most_process_lines = 8;

constexpr int least_chart_height = 4;
constexpr int usual_chart_height = 8;

/// What the summary, the axis, the table and the shell's prompt leave of the screen.
int lines_for_chart(const Screen& screen, const Report& report) {
  constexpr int other_lines = 12;
  constexpr size_t most_rows_on_a_screen = 11;
  if (screen.terminal().lines == 0 || report.rows.size() > most_rows_on_a_screen) return usual_chart_height;
  const int own_lines = (report.outside_share ? 2 : 0) + 3 * static_cast<int>(report.findings.size());
  return screen.terminal().lines - other_lines - own_lines - static_cast<int>(report.rows.size());
}

void write_why_own(Screen& screen, const Report& report) {
  if (!report.outside_share || report.rows.empty()) return;
  screen.paragraph("",
                   fmt::format("{} of the peak is in tags outside your code, so rows are your own functions "
                               "(--by own). For the tags, add --by tag.",
                               certainty_of(report).about(format_share(*report.outside_share, 1))));
}

void write_pools(Screen& screen, const Answer& answer) {
  const Report& pools = answer.report;
  if (pools.rows.empty()) return;
  const Usage& usage = pools.total.usage;
  screen.gap();
  screen.list(
      screen.bold("pools") + "  ",
      {fmt::format("{}peak {} at {}", certainty_of(pools).has_gaps ? "recorded " : "",
                   screen.bold(format_bytes(usage.peak_bytes)), format_duration(pools.total.peak_time)),
       format_count_of(usage.allocations, "object"), "inside the heap or mappings"});
  write_rows(screen, pools, answer.question.query);
}

void write_findings(Screen& screen, const OutputJob& job) {
  screen.gap();
  for (const Finding& finding : job.report.findings) {
    const std::string label = summary_label(
        screen, finding.kind == Finding::Kind::fragmentation ? "resident" : name_of(finding.kind));
    screen.paragraph(label, screen.bold(screen.safe(finding.text)));
    screen.paragraph(summary_label(screen, ""), screen.dim(screen.safe(command_for(finding, job))));
  }
}

void write_memory(Screen& screen, const OutputJob& job) {
  const Report& report = job.report;
  const int room = lines_for_chart(screen, report);
  if (room < least_chart_height && job.query.stacks_per_row == 0) screen.omit_gaps();
  write_findings(screen, job);
  write_totals(screen, job);
  // An even height puts a label halfway up.
  write_chart(screen, report, std::clamp(room, least_chart_height, usual_chart_height) / 2 * 2);
  screen.gap();
  write_why_own(screen, report);
  write_rows(screen, report, job.query);
  if (job.answers.size() > 1) write_pools(screen, *job.answers.back());
  if (!shows_survivors(report.view))
    write_processes(screen, report, job.query.top == 0U ? 0 : most_process_lines);
}

void write_hints(Screen& screen, const Report& report, const Query& query) {
  if (report.view != View::heap) return;
  const auto is_told = [](const Finding& finding) { return finding.kind == Finding::Kind::fragmentation; };
  if (const std::optional<Finding> excess = rss_excess(report, query);
      excess && std::ranges::none_of(report.findings, is_told)) {
    screen.paragraph("", screen.safe(excess->text) + (excess->needs_snapshot
                                                          ? " To see why, run it with memlog --view resident."
                                                          : " To see why: --view resident."));
  }
  if (is_mostly_mapped(report)) {
    screen.paragraph("", fmt::format("{} mapped by the program itself ({}): see --view mapped.",
                                     certainty_of(report).has_gaps ? "Most of the recorded memory is"
                                                                   : "Most of the memory is",
                                     format_bytes(report.peak_mapped_bytes)));
  }
  if (!report.snapshots.empty())
    screen.paragraph("", "The log has snapshots: see --view leaks, --view holders and --view resident.");
  if (report.has_spans) screen.paragraph("", "The log has timed spans: see --view spans.");
  if (report.has_cpu_samples) screen.paragraph("", "The log has CPU samples: see --view cpu.");
}

/// Breaches and refusals go to stderr. This shows the figures, which need not be among those above.
void write_verdicts(Screen& screen, const std::vector<Verdict>& verdicts) {
  screen.gap();
  for (const Verdict& verdict : verdicts) {
    const std::string_view outcome = name_of(verdict.outcome());
    screen.paragraph(summary_label(screen, "budget"),
                     fmt::format("{} {} is {}{}", verdict.flag, verdict.limit,
                                 verdict.outcome() == Verdict::Outcome::kept ? std::string(outcome)
                                                                             : screen.alarming(outcome),
                                 verdict.judged.empty() ? "" : ". Judged: " + verdict.judged));
  }
}

void write_warnings(Screen& screen, const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) {
    screen.paragraph(screen.alarming("warning:") + ' ', screen.safe(warning));
  }
}

}  // namespace

/// A report on the heap also shows the pools, if there are any.
std::vector<Question> ask_for_text(const Query& query) {
  std::vector<Question> questions{{.query = query,
                                   .most_replayed_events = Question::brief_replay_events,
                                   .is_for_people = true,
                                   .wants_findings = true}};
  if (query.view == View::heap) questions.emplace_back(Question(questions.front())).query.view = View::pools;
  // One function often loses blocks on several lines, and each of them needs mending.
  if (query.view == View::leaks && query.stacks_per_row == 1) questions.front().query.stacks_per_row = 3;
  if (query.view == View::churn && query.stacks_per_row == 0) questions.front().query.stacks_per_row = 3;
  return questions;
}

void write_text(const OutputJob& job, std::ostream& out) {
  Screen screen(job.terminal, out);
  write_heading(screen, job);
  if (job.comparison != nullptr) {
    write_changes(screen, job);
  } else if (job.report.view == View::spans) {
    write_spans(screen, job.report);
  } else if (job.report.view == View::cpu) {
    write_cpu(screen, job.report, job.query);
  } else if (job.report.view == View::holders) {
    write_holders(screen, job);
  } else if (job.report.view == View::resident) {
    write_resident(screen, job.report, job.query);
  } else if (job.report.view == View::churn) {
    write_churn(screen, job);
  } else if (job.report.view == View::leaks && job.report.reachability) {
    write_lost(screen, job);
  } else {
    write_memory(screen, job);
  }
  write_verdicts(screen, job.verdicts);
  screen.gap();
  if (job.comparison == nullptr) write_hints(screen, job.report, job.query);
  write_warnings(screen, job.report.warnings);
  if (job.comparison != nullptr) write_warnings(screen, job.comparison->warnings);
}

std::vector<std::string> plain_text_lines(const OutputJob& job) {
  OutputJob plain = job;
  plain.terminal = {};
  std::stringstream text;
  write_text(plain, text);
  std::vector<std::string> lines;
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

}  // namespace memlog
