// The parts of the text report.
#pragma once

#include "output/text/screen.h"

namespace memlog {

/// The command, and a line about the run.
void write_heading(Screen& screen, const OutputJob& job);

/// The peak, the totals and what was never freed.
void write_totals(Screen& screen, const OutputJob& job);

/// What the figures leave out.
void write_caveats(Screen& screen, const Report& report);

/// The timeline, with its marks and pauses.
void write_chart(Screen& screen, const Report& report, int height);

/// A row's timeline, on the scale of its own peak.
std::string sparkline(const Screen& screen, const Report& report, const Row& row, int width);

/// The table of a memory view, then the rows' stacks.
void write_rows(Screen& screen, const Report& report, const Query& query);

void write_steady_growers(Screen& screen, const Report& report);
/// As many of each row's stacks as the query asks for.
void write_stacks(Screen& screen, const Report& report, const Query& query);

/// One stack, innermost frame first.
void write_frames(Screen& screen, const Report& report, const StackUsage& stack, const Query& query);

/// The tree of processes, if there is one. It is folded to `most_lines`, unless that is 0.
void write_processes(Screen& screen, const Report& report, size_t most_lines);

void write_spans(Screen& screen, const Report& report);
void write_churn(Screen& screen, const OutputJob& job);
void write_cpu(Screen& screen, const Report& report, const Query& query);
void write_resident(Screen& screen, const Report& report, const Query& query);
void write_changes(Screen& screen, const OutputJob& job);

/// Pads the word that starts a line of the summary.
std::string summary_label(const Screen& screen, std::string_view word);

}  // namespace memlog
