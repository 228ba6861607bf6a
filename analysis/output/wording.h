// Phrases that the text and SVG reports share. They hold the log's text as it is, unescaped.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <span>
#include "memlog/analysis/report.h"
#include "output/output.h"

namespace memlog {

/// As a shell would take it.
std::string command_line_of(const Process& process);

/// A process counts once, however many programs it ran.
uint64_t count_pids(std::span<const Process> processes);

/// The first process's command line.
std::string title_of(const Report& report);

/// What the view's bytes are: `heap`, `mapped`, `pools` or `never freed`.
std::string memory_name(View view);

/// Whether Nit wrote one of the logs.
bool is_from_nit(const Report& report);

/// `killed by SIGKILL`, `exit 3`, `running` or `end unknown`. Empty for an exec or a plain exit.
std::string ending_of(const Process& process, const Report& report);
/// The same for the first process, once the run is over.
std::string ending_of(const Report& report);

/// Whether to point a reader of the heap view to the mapped one.
bool is_mostly_mapped(const Report& report);

/// A sentence for a view with nothing in it.
std::string why_no_spans(const Report& report);
std::string why_no_samples(const Report& report);

/// For a format that has no other place for what the snapshots can't tell. The leaks view does without any.
std::vector<std::string> warnings_and_notes(const Report& report);

/// The command that shows more of a finding.
std::string command_for(const Finding& finding, const OutputJob& job);

/// `10 steps to 4 KiB a call`, or nothing for blocks that seldom grow.
std::string regrowth_text(const Usage& usage);

/// Says what it means that a stack is folded.
inline constexpr std::string_view folding_note =
    "In a folded stack, repeats of a recursive call are left out, so a frame's neighbour may not be its "
    "direct "
    "caller. MEMLOG_FOLD=0 keeps every stack exact.";

bool has_folded_stacks(const Report& report);

}  // namespace memlog
